package druid_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"lag-exporter/internal/config"
	"lag-exporter/internal/sim/fakedruid"
)

func TestFailuresAreCountedOnceByReason(t *testing.T) {
	const ise = "org.apache.druid.java.util.common.ISE: "
	const trace = "\n\tat org.apache.druid.indexing.seekablestream.SeekableStreamIndexTaskRunner.run(SeekableStreamIndexTaskRunner.java:295)"
	for reason, message := range map[string]string{
		"start_offset_mismatch":    fakedruid.SyntheticStartOffsetMismatch,
		"invalid_publish_metadata": fakedruid.SyntheticInvalidPublishMetadata,
		"record_out_of_order":      fakedruid.RecordOutOfOrder,
		"publish_conflict":         fakedruid.PublishConflict,
		"offset_unavailable":       ise + "Starting sequenceNumber [4959] is no longer available for partition [shardId-000000000000]",
		"other":                    fakedruid.Killed,
	} {
		t.Run(reason, func(t *testing.T) {
			d := start(t)
			s := submit(d, "clicks")
			whole, cut := s.StartTask(offsets{"0": 1}), s.StartTask(offsets{"1": 1})
			d.untilAt("clicks", offsets{"clicks:0": 1, "clicks:1": 1})
			whole.Fail(message + trace)
			cut.Fail((message + trace)[:100] + "...")
			s.StartTask(offsets{"0": 1}).Fail(message + trace) // No list ever shows this one running.
			d.until("three failures", func(view) bool { return len(d.events) >= 3 })
			d.always("no more", func(view) bool { return slices.Equal(d.kinds(), []string{reason, reason, reason}) })
		})
	}
}

func TestFailureNamesItsOffsets(t *testing.T) {
	d := start(t)
	task := submit(d, "clicks").StartTask(offsets{"0": 1})
	d.untilAt("clicks", offsets{"clicks:0": 1})
	task.FailWithReport("", fakedruid.RecordOutOfOrder)
	d.until("the failure", func(view) bool { return len(d.events) > 0 })
	if e := d.events[0]; e.Kind() != "record_out_of_order" || e.Task != task.ID || e.Topic != "clicks" || e.Partition != "0" || e.From != "10" || e.To != "0" {
		t.Errorf("%+v", e)
	}
}

func TestReportOverrulesACutMessage(t *testing.T) {
	d := start(t)
	task := submit(d, "clicks").StartTask(offsets{"0": 1})
	d.untilAt("clicks", offsets{"clicks:0": 1})
	opening, _, _ := strings.Cut(fakedruid.PublishConflict, "[")
	task.FailWithReport(opening[:100]+"...", opening+"[Invalid task locks. Maybe they are revoked by a higher priority task.]")
	d.until("another reason", func(view) bool { return slices.Equal(d.kinds(), []string{"other"}) })
}

func TestFailuresBeforeTheStartAreNotCounted(t *testing.T) {
	for _, skew := range []time.Duration{0, time.Hour, -time.Hour} {
		t.Run(skew.String(), func(t *testing.T) {
			t.Parallel()
			fake := startFake(t, fakedruid.Options{ClockSkew: skew})
			s := submit(fake, "clicks")
			s.StartTask(offsets{"0": 1}).Fail(fakedruid.RecordOutOfOrder)
			old := s.StartTask(offsets{"0": 1}).Backdate(24 * time.Hour)
			d := drive(t, fake, config.Druid{})
			d.untilAt("clicks", offsets{"clicks:0": 1})
			old.Fail(fakedruid.PublishConflict)
			// A skewed clock is known only to the second, so the first of these may be taken for earlier ones.
			d.until("a failure that no list showed", func(view) bool {
				s.StartTask(offsets{"0": 1}).Fail(fakedruid.Killed)
				return slices.Contains(d.kinds(), "other") && slices.Contains(d.kinds(), "publish_conflict")
			})
			if slices.Contains(d.kinds(), "record_out_of_order") {
				t.Errorf("counted %v", d.kinds())
			}
		})
	}
}

func TestFailureRepeatsNoSecret(t *testing.T) {
	d := start(t)
	s := submit(d, "clicks")
	messages := []string{
		`java.lang.IllegalArgumentException: Invalid JAAS config: PlainLoginModule required password="hunter2";`,
		"org.apache.kafka.common.KafkaException: hunter2", "hunter2", fakedruid.RecordOutOfOrder + " hunter2",
	}
	d.until("the supervisor", func(v view) bool { return v.of("clicks").Stream != nil })
	for _, message := range messages {
		s.StartTask(offsets{"0": 1}).Fail(message)
	}
	d.until("the failures", func(view) bool { return len(d.events) == len(messages) })
	if text := fmt.Sprint(d.events); strings.Contains(text, "hunter2") || !strings.Contains(text, "java.lang.IllegalArgumentException") {
		t.Errorf("events: %s", text)
	}
}
