package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"
	"unicode/utf16"

	"lag-exporter/snapshot"
)

// flushAt is how much a jsonStream gathers before it writes.
const flushAt = 32 << 10

// jsonStream writes a document piece by piece, and keeps its first error. The methods that take a name add a field to an
// object that already has one, and leave out a value that is unknown or empty.
type jsonStream struct {
	to      io.Writer
	pending []byte
	err     error

	encoder *json.Encoder
	encoded bytes.Buffer
	// stamps are the times formatted since the last flush. Partitions that were read together share theirs.
	stamps map[int64]string
}

func newJSONStream(to io.Writer) *jsonStream {
	s := &jsonStream{to: to, stamps: map[int64]string{}}
	s.encoder = json.NewEncoder(&s.encoded)
	return s
}

func (s *jsonStream) flush() error {
	if s.err == nil {
		_, s.err = s.to.Write(s.pending)
	}
	s.pending = s.pending[:0]
	clear(s.stamps)
	return s.err
}

func (s *jsonStream) raw(text string) { s.pending = append(s.pending, text...) }

// item starts the line of an array's element.
func (s *jsonStream) item(index int) {
	if len(s.pending) >= flushAt {
		_ = s.flush() // The error is kept.
	}
	if index > 0 {
		s.raw(",")
	}
	s.raw("\n")
}

// open writes a struct without its closing brace, so that more fields can follow.
func (s *jsonStream) open(object any) { s.encode(object, "}\n") }

func (s *jsonStream) encode(value any, without string) {
	s.encoded.Reset()
	if err := s.encoder.Encode(value); err != nil {
		s.err = err
	}
	s.pending = append(s.pending, printable(bytes.TrimSuffix(s.encoded.Bytes(), []byte(without)))...)
}

func (s *jsonStream) quote(text string) {
	for i := range len(text) {
		if b := text[i]; b < ' ' || b > '~' || b == '"' || b == '\\' || b == '<' || b == '>' || b == '&' {
			s.encode(text, "\n")
			return
		}
	}
	s.pending = append(append(append(s.pending, '"'), text...), '"')
}

func (s *jsonStream) name(name string) {
	s.pending = append(append(append(s.pending, `,"`...), name...), `":`...)
}

func (s *jsonStream) text(name, text string) {
	if text != "" {
		s.name(name)
		s.quote(text)
	}
}

func (s *jsonStream) flag(name string, set bool) {
	if set {
		s.name(name)
		s.raw("true")
	}
}

// atLeast leaves out a number below least.
func (s *jsonStream) atLeast(least int64, name string, n int64) {
	if n >= least {
		s.name(name)
		s.pending = strconv.AppendInt(s.pending, n, 10)
	}
}

func (s *jsonStream) seconds(name string, seconds snapshot.Seconds) {
	if value, known := seconds.Get(); known {
		s.name(name)
		s.pending = strconv.AppendFloat(s.pending, value, 'f', -1, 64)
	}
}

func (s *jsonStream) instant(name string, at snapshot.Instant) {
	millisecond := at.Time().UnixMilli()
	text, known := s.stamps[millisecond]
	if !known {
		text = stamp(at.Time()).Format(`"` + time.RFC3339Nano + `"`)
		s.stamps[millisecond] = text
	}
	s.name(name)
	s.raw(text)
}

// IndentedJSON is for documents that are small enough to hold whole.
func IndentedJSON(value any) ([]byte, error) {
	text, err := json.MarshalIndent(value, "", "  ")
	return append(printable(text), '\n'), err
}

// printable escapes the characters that JSON allows in a string but a terminal obeys.
func printable(encoded []byte) []byte {
	if !slices.ContainsFunc(encoded, func(b byte) bool { return b > '~' }) {
		return encoded
	}
	var escaped []byte
	for _, r := range string(encoded) {
		if r <= '~' || strconv.IsGraphic(r) {
			escaped = append(escaped, string(r)...)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
	}
	return escaped
}
