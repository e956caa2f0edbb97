// Package report judges a snapshot, and puts it into the words and the JSON that the status page and the commands share.
package report

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"lag-exporter/snapshot"
)

// Text escapes whatever could move a cursor, turn the writing direction or not be seen, for text that came from outside.
func Text(outside string) string {
	if !strings.ContainsFunc(outside, func(r rune) bool { return r == utf8.RuneError || !strconv.IsGraphic(r) }) {
		return outside
	}
	quoted := strconv.QuoteToGraphic(outside)
	return strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`)
}

// Name is a consumer as messages call it. Two consumers may have the same name, but not the same Name.
func Name(id snapshot.ConsumerID) string {
	return fmt.Sprintf("%s %s on %s", Noun(id.Source), Text(id.Name), Text(id.Cluster))
}

// Noun is what a source calls its consumers.
func Noun(source snapshot.Source) string {
	switch source {
	case snapshot.SourceDruid:
		return "supervisor"
	case snapshot.SourceZooKeeper:
		return "spout"
	}
	return "group"
}

// UpstreamName is an upstream as messages call it.
func UpstreamName(id snapshot.UpstreamID) string {
	switch id.System {
	case snapshot.Kafka:
		return "Kafka " + Text(id.Name)
	case snapshot.Kinesis:
		return "Kinesis " + Text(id.Name)
	case snapshot.Druid:
		return "Druid"
	}
	return "ZooKeeper"
}

// Duration gives the two largest units, rounded down.
func Duration(d time.Duration) string {
	const day = 24 * time.Hour
	two := func(large, small time.Duration, largeName, smallName string) string {
		if rest := d % large / small; rest > 0 {
			return fmt.Sprintf("%d%s %d%s", d/large, largeName, rest, smallName)
		}
		return fmt.Sprintf("%d%s", d/large, largeName)
	}
	switch {
	case d >= day:
		return two(day, time.Hour, "d", "h")
	case d >= time.Hour:
		return two(time.Hour, time.Minute, "h", "m")
	case d >= time.Minute:
		return two(time.Minute, time.Second, "m", "s")
	case d > 0 && d < time.Second:
		return "<1s"
	}
	return fmt.Sprintf("%ds", max(d, 0)/time.Second)
}

// Unknown stands in a table for a figure that is not known.
const Unknown = "?"

// Seconds is Duration for a figure that may be absent.
func Seconds(s snapshot.Seconds) string {
	if s < 0 {
		return Unknown
	}
	return Duration(DurationOf(s))
}

// DurationOf converts seconds. It stops at two centuries, since a retention may be as long as a Duration can hold.
func DurationOf(s snapshot.Seconds) time.Duration {
	return time.Duration(min(float64(s), 200*365*24*3600) * float64(time.Second))
}

// Number groups the digits.
func Number[N int | int64](n N) string { return humanize.Comma(int64(n)) }

// Count is a number with its noun, whose plural ends in s.
func Count[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return Number(n) + " " + noun + "s"
}

// Cause is the text of an error, or "".
func Cause(err error) string {
	if err == nil {
		return ""
	}
	return Text(err.Error())
}

// Describe puts an event into a sentence.
func Describe(event snapshot.Event) string {
	var parts []string
	if event.Topic != "" {
		parts = append(parts, strings.TrimSuffix(event.Topic+", partition "+event.Partition, ", partition "))
	}
	if event.From != "" || event.To != "" {
		parts = append(parts, event.From+" → "+event.To)
	}
	if event.Task != "" {
		parts = append(parts, event.Task)
	}
	if event.Detail != "" {
		parts = append(parts, event.Detail)
	}
	return Text(strings.Join(parts, "; "))
}
