package druid

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// offset is a Kafka offset, or a Kinesis sequence number or marker.
type offset struct {
	number   int64
	sequence string
}

func (o *offset) UnmarshalJSON(data []byte) (err error) {
	if data[0] == '"' {
		return json.Unmarshal(data, &o.sequence)
	}
	o.number, err = strconv.ParseInt(string(data), 10, 64)
	return err
}

func (o offset) String() string { return cmp.Or(o.sequence, strconv.FormatInt(o.number, 10)) }

// definite is false for an open end and for the markers of Kinesis.
func (o offset) definite() bool {
	return o.number != math.MaxInt64 && (o.sequence == "" || o.sequence[0] >= '0' && o.sequence[0] <= '9')
}

// rawOffsets are keyed as Druid keys them: "0", "topic:0" or a shard id.
type rawOffsets map[string]offset

// partition is a Kafka partition, or a Kinesis shard with its id in name.
type partition struct {
	name   string
	number int32
}

// offsets are replaced whole, never changed, so they may be shared.
type offsets map[partition]offset

func (o offsets) sorted() []partition {
	return slices.SortedFunc(maps.Keys(o), func(a, b partition) int {
		return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.number, b.number))
	})
}

// partitionOf parses a key of the feed's offsets.
func (f *feed) partitionOf(key string) (p partition, valid bool) {
	if f.kind == kinesis {
		return partition{name: key}, key != ""
	}
	p.name = f.topic
	if colon := strings.LastIndexByte(key, ':'); colon >= 0 {
		p.name, key = key[:colon], key[colon+1:]
	}
	number, err := strconv.ParseUint(key, 10, 31)
	p.number = int32(number)
	return p, err == nil && p.name != ""
}

// parse refuses the whole map if any entry does not fit the feed.
func (f *feed) parse(raw rawOffsets) (offsets, error) {
	parsed := make(offsets, len(raw))
	for key, value := range raw {
		p, valid := f.partitionOf(key)
		if !valid || value.number < 0 || (f.kind == kinesis) != (value.sequence != "") {
			return nil, errShape
		}
		parsed[p] = value
	}
	return parsed, require(raw != nil)
}

// offsetsInto decodes a reply that is one map of offsets.
func (f *feed) offsetsInto(parsed *offsets) func(*json.Decoder) error {
	return func(d *json.Decoder) (err error) {
		var raw rawOffsets
		if err = d.Decode(&raw); err == nil {
			*parsed, err = f.parse(raw)
		}
		return err
	}
}
