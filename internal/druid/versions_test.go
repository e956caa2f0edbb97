package druid

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"lag-exporter/snapshot"
)

// The messages here follow Druid's source, and were not recorded.

func TestPublishConflictInTheWordsOfEachVersion(t *testing.T) {
	const wrapped = "java.util.concurrent.ExecutionException: org.apache.druid.java.util.common.ISE: "
	const because = wrapped + "Failed to publish segments because of ["
	for versions, message := range map[string]string{
		"0.20 and 25": because + "java.lang.RuntimeException: Aborting transaction!].",
		"29":          because + "java.lang.RuntimeException: Inconsistent metadata state. This can happen if",
		"29, ahead":   wrapped + "Failed to update the metadata Store. The new start metadata is ahead of last commited end state.", //nolint:misspell // Druid's spelling.
		"33":          because + "Inconsistency between stored metadata state[{}] and target state[{}].",
		"33, ahead":   because + "The new start metadata state[{}] is ahead of the last committed end state[{}].",
		"37":          because + "Stored metadata state[{}] has already been updated by other tasks and has diverged",
	} {
		if got := classify(message).Failure; got != snapshot.PublishConflict {
			t.Errorf("%s: %s", versions, got)
		}
	}
}

func TestWhyATaskWasKilledIsRepeated(t *testing.T) {
	for message, words := range map[string]string{
		"Task [x] failed to stop in a timely manner, killing task":       "stop in a timely manner",
		"Failed to stop in a timely manner":                              "stop in a timely manner",
		"Failed to set end offsets, killing task":                        "set end offsets",
		"An exception occurred while waiting for task [x] to pause: [y]": "while waiting for task",
		"Task [x] returned empty offsets after pause":                    "empty offsets",
		"Killing task as its checkpoints are not consistent with group":  "checkpoints are not consistent",
		"Task [x] failed to respond to [set end offsets] in a timely":    "set end offsets",
		"Failed to return start time: x":                                 "return start time",
		"All tasks in group[0] failed to transition to publishing state": "transition to publishing",
		"Killing task for graceful shutdown":                             "graceful shutdown",
		"Killing task [x] which hasn't been assigned to a worker":        "assigned to a worker",
		"DataSourceMetadata is not found while reset":                    "while reset",
		"The worker that this task was assigned disappeared and did not": "disappeared",
		"This task disappeared on the worker where it was assigned.":     "disappeared",
		"Peon did not report status successfully.":                       "report status",
	} {
		if event := classify(message); event.Failure != snapshot.OtherFailure || !strings.Contains(event.Detail, words) {
			t.Errorf("%q gave %+v", message, event)
		}
	}
}

func TestFetchPeriodIsNoShorterThanDruidAllows(t *testing.T) {
	for period, want := range map[string]time.Duration{"PT0.500S": 5 * time.Second, "PT90S": 90 * time.Second, "": 30 * time.Second} {
		var got spec
		err := json.Unmarshal([]byte(`{"type":"kafka","ioConfig":{"topic":"t"},"tuningConfig":{"offsetFetchPeriod":"`+period+`"}}`), &got)
		if err != nil || got.fetchPeriod != want {
			t.Errorf("%q: %v, %v", period, got.fetchPeriod, err)
		}
	}
}

func TestStatusOfATaskWithACenturyToRun(t *testing.T) {
	if err := json.Unmarshal([]byte(`{"payload":{"activeTasks":[{"remainingSeconds":3153600000}]}}`), &status{}); err != nil {
		t.Error(err)
	}
}
