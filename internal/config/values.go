package config

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// List is a comma-separated value. Spaces around an item, empty items and repeats are dropped.
type List []string

// Decode implements envconfig.Decoder.
func (l *List) Decode(value string) error {
	for item := range strings.SplitSeq(value, ",") {
		if item = strings.TrimSpace(item); item != "" && !slices.Contains(*l, item) {
			*l = append(*l, item)
		}
	}
	return nil
}

// Pairs is a comma-separated list of name=value.
type Pairs map[string]string

// Decode implements envconfig.Decoder.
func (p *Pairs) Decode(value string) error { return p.decode(value, strings.Index) }

// decode splits each item at the equals sign that find gives, since one side may hold more.
func (p *Pairs) decode(value string, find func(item, sign string) int) error {
	var items List
	if err := items.Decode(value); err != nil {
		return err
	}
	*p = Pairs{}
	for _, item := range items {
		at := find(item, "=")
		name, value := strings.TrimSpace(item[:max(at, 0)]), item[at+1:]
		if name == "" {
			return fmt.Errorf("%q is not name=value", item)
		}
		if _, twice := (*p)[name]; twice {
			return fmt.Errorf("%q is given twice", name)
		}
		(*p)[name] = strings.TrimSpace(value)
	}
	return nil
}

// Pattern is a regular expression that must match a whole name. Regexp is nil when it is unset.
type Pattern struct {
	// Unexported, since envconfig would fill an exported pointer with an empty value.
	whole *regexp.Regexp
}

// Regexp returns the anchored expression, or nil.
func (p Pattern) Regexp() *regexp.Regexp { return p.whole }

// Decode implements envconfig.Decoder.
func (p *Pattern) Decode(value string) (err error) {
	// Compiled alone first, so that an error quotes what was typed and a stray ")" cannot escape the anchors.
	if _, err = regexp.Compile(value); err != nil {
		return err
	}
	p.whole, err = regexp.Compile(`^(?s:` + value + `)$`)
	return err
}

// looksLikeList reports a comma outside any brackets.
func (p Pattern) looksLikeList() bool {
	return p.whole != nil && strings.Contains(regexp.MustCompile(`\{.*?\}|\[.*?\]`).ReplaceAllString(p.whole.String(), ""), ",")
}

// Count is a whole number in base 10. envconfig's own int would read 010 as 8.
type Count int

// Decode implements envconfig.Decoder.
func (c *Count) Decode(value string) error {
	n, err := strconv.ParseInt(value, 10, 32)
	if err != nil {
		return fmt.Errorf("%q is not a whole number below 2147483648", value)
	}
	*c = Count(n)
	return nil
}

// Switch is a boolean in any letter case.
type Switch bool

// Decode implements envconfig.Decoder.
func (s *Switch) Decode(value string) error {
	switch strings.ToLower(value) {
	case "true", "yes", "on", "1":
		*s = true
	case "false", "no", "off", "0":
		*s = false
	default:
		return fmt.Errorf("%q is not true or false", value)
	}
	return nil
}

// Detail says how much is exported for each partition.
type Detail string

// The levels, each with all that the one before has.
const (
	DetailTopic     Detail = "topic"
	DetailLag       Detail = "lag"
	DetailPartition Detail = "partition"
	DetailOffsets   Detail = "offsets"
)

// Decode implements envconfig.Decoder.
func (d *Detail) Decode(value string) error {
	return oneOf(d, value, DetailTopic, DetailLag, DetailPartition, DetailOffsets)
}

// LogFormat is text or json.
type LogFormat string

// Decode implements envconfig.Decoder.
func (f *LogFormat) Decode(value string) error { return oneOf(f, value, "text", "json") }

func oneOf[T ~string](into *T, value string, choices ...T) error {
	*into = T(strings.ToLower(value))
	if !slices.Contains(choices, *into) {
		return fmt.Errorf("%q is not one of %v", value, choices)
	}
	return nil
}

// Port is that of an http or https address, whether or not it names one.
func Port(address *url.URL) string {
	return cmp.Or(address.Port(), map[string]string{"http": "80", "https": "443"}[address.Scheme])
}
