package druid

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"lag-exporter/snapshot"
)

// isCut recognises a message of Druid before version 30, which kept 100 characters.
func isCut(message string) bool {
	length := utf8.RuneCountInString(strings.TrimSuffix(message, "..."))
	return length >= 97 && length <= 100
}

// signature recognises a failure. The class names of a wrapped exception take 80 characters, which leaves a cut message
// only 20 of its own: ifCut is what remains then.
type signature struct {
	failure snapshot.Failure
	detail  string
	phrases []string
	ifCut   string
}

func signatures() []signature {
	return []signature{
		{snapshot.StartOffsetMismatch, "New sequence startOffset does not equal expected prior offset", []string{"New sequence startOffset"}, "New sequence sta"},
		{snapshot.RecordOutOfOrder, "Record sequenceNumber is smaller than current sequenceNumber", []string{"Record sequenceNumber"}, "Record sequenceN"},
		{
			snapshot.InvalidPublishMetadata, "Driver for sequence attempted to publish invalid metadata",
			[]string{"Driver for sequence", "attempted to publish invalid metadata"}, "Driver for",
		},
		{snapshot.PublishConflict, "the stored position changed under a publishing task", []string{
			"Inconsistency between stored metadata", "has already been updated by other tasks", "Inconsistent metadata state",
			"The new start metadata", "Aborting transaction!", "Transaction failure publishing segments",
		}, "Failed to publish"},
		{
			snapshot.OffsetUnavailable, "the offset to read is no longer available",
			[]string{"is no longer available", "OffsetOutOfRange", "Starting sequenceNumber", "Previous sequenceNumber"}, "Starting sequenc",
		},
	}
}

var (
	offsetPair  = regexp.MustCompile(`(?:startOffset|sequenceNumber) ?\[(\d{1,129})\] (?:is smaller than current sequenceNumber|does not equal expected prior offset) ?\[(\d{1,129})\]`)
	partitionIn = regexp.MustCompile(`for partition ?\[(?:KafkaTopicPartition\{partition=(\d{1,10}), topic='([\w.-]{1,249})'|(\d{1,10}|shardId-\d{1,20})\])`)
	// harmless matches what can be repeated of any other message: an exception's class, or words that are Druid's own.
	harmless = regexp.MustCompile(`^(?:(?:java|org|com|io|software)\.[a-z0-9.]{1,100}\.[A-Z]\w{0,60}(?:Exception|Error|SE|AE)\b(?:: )?){1,3}` +
		`|exited unsuccessfully with code ?\[\d{1,3}\]` +
		`|[Ff]ailed to (?:return start time|return status|stop in a timely manner|set end offsets|respond to \[set end offsets\]|transition to publishing state)` +
		`|No task in (?:the corresponding )?pending completion taskGroup|DataSourceMetadata is (?:updated|not found) while reset` +
		`|Shutdown request from user|Killing task for graceful shutdown|hasn't been assigned to a worker` +
		`|exception occurred while waiting for task|returned empty offsets after pause|checkpoints are not consistent` +
		`|worker that this task was assigned disappeared|task disappeared on the worker|Peon did not report status`)
)

// classify repeats nothing of a message but numbers, names and known words: a task's error may quote its spec.
func classify(message string) snapshot.Event {
	event := snapshot.Event{Failed: true, Failure: snapshot.OtherFailure, Detail: "see the task's log"}
	if words := harmless.FindString(message); words != "" {
		event.Detail = strings.TrimSuffix(words, ": ") + "; " + event.Detail
	}
	// A stack trace gives the cause first, and what failed in its wake later.
	first := len(message)
	for _, s := range signatures() {
		if isCut(message) {
			s.phrases = append(s.phrases, s.ifCut)
		}
		for _, phrase := range s.phrases {
			if at := strings.Index(message, phrase); at >= 0 && at < first {
				first, event.Failure, event.Detail = at, s.failure, s.detail
			}
		}
	}
	if event.Failure == snapshot.OtherFailure {
		return event
	}
	if pair := offsetPair.FindStringSubmatch(message); pair != nil {
		event.From, event.To = pair[2], pair[1]
	}
	if named := partitionIn.FindStringSubmatch(message); named != nil {
		if event.Partition = named[1] + named[3]; named[2] != "null" {
			event.Topic = named[2]
		}
	}
	return event
}
