package snapshot

import "time"

// Event is an offset anomaly or a Druid task failure.
type Event struct {
	At       time.Time
	Consumer ConsumerID
	// Failed says which of Failure and Anomaly applies.
	Failed  bool
	Failure Failure
	Anomaly Anomaly
	// Topic and Partition are empty for a failure that names neither.
	Topic, Partition string
	// From and To are the two offsets or sequence numbers that disagree.
	From, To string
	Task     string
	// Detail is upstream text, cut short and free of secrets.
	Detail string
}

// Kind is the label value of the anomaly or failure.
func (e *Event) Kind() string {
	if e.Failed {
		return e.Failure.String()
	}
	return e.Anomaly.String()
}

// Anomaly is a movement of offsets that healthy consumers and brokers never make.
type Anomaly uint8

// The anomalies, and their number.
const (
	Rewind Anomaly = iota
	Skip
	Truncation
	HandoverMismatch
	AnomalyKinds
)

func (a Anomaly) String() string {
	return [...]string{"rewind", "skip", "truncation", "handover_mismatch"}[a]
}

// Failure is why a Druid task failed.
type Failure uint8

// The reasons, and their number.
const (
	// StartOffsetMismatch is "New sequence startOffset[…] does not equal expected prior offset".
	StartOffsetMismatch Failure = iota
	// RecordOutOfOrder is "Record sequenceNumber[…] is smaller than current sequenceNumber".
	RecordOutOfOrder
	// InvalidPublishMetadata is "Driver for sequence[…] attempted to publish invalid metadata".
	InvalidPublishMetadata
	// PublishConflict is a stored position that changed under a publishing task.
	PublishConflict
	// OffsetUnavailable is a start that the stream has already deleted.
	OffsetUnavailable
	OtherFailure
	FailureKinds
)

func (f Failure) String() string {
	return [...]string{
		"start_offset_mismatch", "record_out_of_order", "invalid_publish_metadata", "publish_conflict", "offset_unavailable", "other",
	}[f]
}
