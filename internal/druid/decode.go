package druid

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
)

// maxValue is the limit for one row of a list, or a status, which is held whole while it is decoded.
const maxValue = 16 << 20

// errShape is for JSON that parses and is not what was asked for.
var errShape = errors.New("the reply is JSON, but not what Druid sends")

func require(holds bool) error {
	if holds {
		return nil
	}
	return errShape
}

// into decodes a whole reply as one value.
func into(value any) func(*json.Decoder) error {
	return func(d *json.Decoder) error { return d.Decode(value) }
}

// decodeAll reads to the end, which also lets the connection be used again.
func decodeAll(body io.Reader, decode func(*json.Decoder) error) error {
	bounded := &valueLimit{body: body}
	decoder := json.NewDecoder(bounded)
	bounded.decoder = decoder
	if err := decode(decoder); err != nil {
		return err
	}
	switch _, err := decoder.Token(); {
	case errors.Is(err, io.EOF):
		return nil
	case err != nil:
		return err
	}
	return errShape
}

// valueLimit fails once the decoder has read maxValue bytes beyond the last value that it finished.
type valueLimit struct {
	body    io.Reader
	decoder *json.Decoder
	read    int64
}

func (l *valueLimit) Read(p []byte) (int, error) {
	if l.read-l.decoder.InputOffset() > maxValue {
		return 0, &http.MaxBytesError{Limit: maxValue}
	}
	n, err := l.body.Read(p)
	l.read += int64(n)
	return n, err
}

// within calls next for each member of the array or object that opens with the given bracket.
func within(d *json.Decoder, bracket json.Delim, next func() error) error {
	if token, err := d.Token(); err != nil {
		return err
	} else if token != bracket {
		return errShape
	}
	for d.More() {
		if err := next(); err != nil {
			return err
		}
	}
	_, err := d.Token()
	return err
}

// rows decodes an array one element at a time.
func rows[T any](use func(*T) error) func(*json.Decoder) error {
	return func(d *json.Decoder) error {
		return within(d, '[', func() error {
			var row T
			if err := d.Decode(&row); err != nil {
				return err
			}
			return use(&row)
		})
	}
}
