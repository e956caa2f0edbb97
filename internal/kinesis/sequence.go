package kinesis

import (
	"cmp"
	"strings"
)

// The markers that Druid reports in the place of a sequence number.
const (
	unreadTrimHorizon = "UNREAD_TRIM_HORIZON"
	unreadLatest      = "UNREAD_LATEST"
	endOfShard        = "EOS"
	expired           = "EXPIRED"
	noEnd             = "NO_END_SEQUENCE_NUMBER"
)

// maxSequenceDigits is the limit in the Kinesis API.
const maxSequenceDigits = 129

// progress is how far into a shard a value of ShardPosition.Sequence is.
type progress int

const (
	// notAPosition includes noEnd, an open end. Druid sorts that highest, but here it must not displace a real position.
	notAPosition progress = iota
	nothingRead
	partlyRead
	allRead
)

func progressOf(sequence string) progress {
	switch sequence {
	case unreadTrimHorizon, unreadLatest:
		return nothingRead
	case endOfShard, expired:
		return allRead
	case noEnd, "":
		return notAPosition
	}
	if len(sequence) > maxSequenceDigits || strings.Trim(sequence, "0123456789") != "" {
		return notAPosition
	}
	return partlyRead
}

// Compare orders sequence numbers as the integers they are, of 56 digits or so.
func (*region) Compare(a, b string) int {
	if ofA, ofB := progressOf(a), progressOf(b); ofA != partlyRead || ofB != partlyRead {
		return cmp.Compare(ofA, ofB)
	}
	a, b = strings.TrimLeft(a, "0"), strings.TrimLeft(b, "0")
	return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b))
}
