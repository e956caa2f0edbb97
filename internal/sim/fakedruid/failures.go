package fakedruid

const illegalState = "org.apache.druid.java.util.common.ISE: "

// The opening lines of task failures, for Task.Fail.
const (
	// RecordOutOfOrder, PublishConflict and Killed are worded as real Druid 33 words them.
	RecordOutOfOrder = illegalState + "Record sequenceNumber[0] is smaller than current sequenceNumber[10] for partition[KafkaTopicPartition{partition=0, topic='null', multiTopicPartition=false}]"
	PublishConflict  = "java.util.concurrent.ExecutionException: " + illegalState + "Failed to publish segments because of [Inconsistency between stored metadata state[KafkaDataSourceMetadata{"
	Killed           = "Task execution process exited unsuccessfully with code[137]. See middleManager logs for more details."

	// SyntheticStartOffsetMismatch and SyntheticInvalidPublishMetadata are synthetic: no way is known to provoke them.
	SyntheticStartOffsetMismatch    = illegalState + "New sequence startOffset[120] does not equal expected prior offset[100]"
	SyntheticInvalidPublishMetadata = "java.util.concurrent.ExecutionException: " + illegalState + "Driver for sequence[SequenceMetadata{sequenceId=0}] attempted to publish invalid metadata[SeekableStreamEndSequenceNumbers{}]."
)
