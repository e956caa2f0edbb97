package druid

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// condition is a supervisor's state, as both the list and the status give it.
type condition struct {
	State   string
	Healthy bool
}

type supervisorRow struct {
	ID string
	condition
}

// The outcomes of a task.
const (
	succeeded = "SUCCESS"
	failed    = "FAILED"
)

type taskRow struct {
	ID, GroupID, Type    string
	DataSource           string
	CreatedTime          time.Time
	StatusCode, ErrorMsg string
	// Duration is in milliseconds, or -1.
	Duration int64
	Location location
}

type location struct {
	Host          string
	Port, TLSPort int
}

// supervisor is the id of the supervisor that the task belongs to, or "" if it reads no stream.
func (r *taskRow) supervisor() string {
	if r.Type != "index_"+kafka && r.Type != "index_"+kinesis {
		return ""
	}
	if id, found := strings.CutPrefix(r.GroupID, r.Type+"_"); found {
		return id
	}
	return r.DataSource
}

// streamTasks keeps the Kafka and Kinesis tasks of a list.
func streamTasks(kept *[]*taskRow) func(*json.Decoder) error {
	return rows(func(row *taskRow) error {
		if row.supervisor() != "" {
			*kept = append(*kept, row)
		}
		return require(row.ID != "")
	})
}

// status is a supervisor's report. Its offsets are a cache.
type status struct {
	GenerationTime time.Time
	Payload        struct {
		condition
		Stream                       string
		Suspended                    bool
		ActiveTasks, PublishingTasks []cachedTask
		LatestOffsets, MinimumLag    map[string]int64
		MinimumLagMillis             map[string]int64
		OffsetsLastUpdated           time.Time
	}
}

type cachedTask struct {
	ID                              string
	StartingOffsets, CurrentOffsets rawOffsets
	RemainingSeconds                int64
}

// cacheAge is how long ago, on Druid's clock, the supervisor last fetched the ends.
func (s *status) cacheAge() time.Duration {
	if s.Payload.OffsetsLastUpdated.IsZero() {
		return 0
	}
	return s.GenerationTime.Sub(s.Payload.OffsetsLastUpdated)
}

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

// liveInHistory collects the supervisors whose latest spec reads a stream. A terminated one ends with a tombstone.
func liveInHistory(ids *[]string) func(*json.Decoder) error {
	type version struct {
		Spec    struct{ Type string }
		Version string
	}
	return func(d *json.Decoder) error {
		return within(d, '{', func() error {
			key, err := d.Token()
			if err != nil {
				return err
			}
			var latest version
			err = rows(func(v *version) error {
				if v.Version > latest.Version {
					latest = *v
				}
				return nil
			})(d)
			if id, _ := key.(string); latest.Spec.Type == kafka || latest.Spec.Type == kinesis {
				*ids = append(*ids, id)
			}
			return err
		})
	}
}
