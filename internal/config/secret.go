package config

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Secret is a value that prints as a mask. Each has a sibling field for its _FILE form.
type Secret string

func (Secret) String() string { return "<secret>" }

// GoString masks %#v.
func (s Secret) GoString() string { return s.String() }

// MarshalText masks JSON and log attributes.
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// Or returns the secret, or what file holds now if one is named, so that a rotated file is picked up.
func (s Secret) Or(file string) (string, error) {
	if file == "" {
		return string(s), nil
	}
	text, err := ReadText(file)
	if err != nil {
		return "", err
	}
	switch text = strings.TrimSpace(text); {
	case text == "":
		return "", fmt.Errorf("%s is empty", file)
	case strings.ContainsAny(text, "\r\n"):
		return "", fmt.Errorf("%s has more than one line; it should hold only the secret", file)
	}
	return text, nil
}

// check validates a secret and its _FILE form.
func (s Secret) check(name, file string) error {
	if s != "" && file != "" {
		return fmt.Errorf("%s and %s_FILE are both set; keep one", name, name)
	}
	if _, err := s.Or(file); err != nil {
		return fmt.Errorf("%s_FILE: %w", name, err)
	}
	return nil
}

const maxFileSize = 1 << 20

var errTooLarge = errors.New("is larger than 1 MiB")

// ReadText reads a settings file of up to 1 MiB, in UTF-8 or, given a byte order mark, UTF-16.
func ReadText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileSize+1))
	if err != nil {
		return "", err
	}
	if len(text) > maxFileSize {
		return "", fmt.Errorf("%s %w", path, errTooLarge)
	}
	return string(text), nil
}
