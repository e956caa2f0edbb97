package druid

import (
	"encoding/json"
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
			if id, _ := key.(string); isStream(latest.Spec.Type) {
				*ids = append(*ids, id)
			}
			return err
		})
	}
}
