package report

// Level is how urgent a verdict is.
type Level string

// The levels. Critical is what the alerts page for if it lasts; Idle is a consumer that nobody expects to read.
const (
	Critical Level = "critical"
	Warning  Level = "warning"
	Idle     Level = "idle"
	OK       Level = "ok"
)

// Kind is a verdict. The kinds are in the order that a list shows them.
type Kind uint8

// The kinds, and their number.
const (
	Losing Kind = iota
	AtRisk
	Ahead
	Missing
	Stuck
	Blind
	Unhealthy
	Slow
	Behind
	Stale
	Stopped
	Unsure
	Unpublished
	CatchingUp
	Suspended
	KeepingUp
	Unassigned
	Abandoned
	Kinds
)

// Meaning is what a kind says to its reader.
type Meaning struct {
	// Name is for URLs and JSON, and Label for people.
	Name, Label string
	Level       Level
	// Next is the first thing to do, and Runbook the heading in docs/runbook.md that has the rest.
	Next, Runbook string
}

// Meaning describes the kind.
func (k Kind) Meaning() Meaning {
	switch k {
	case Losing:
		return Meaning{"losing_data", "Losing data", Critical,
			"Raise the topic's retention first, so that no more goes. Then note the lost range before any reset.", "StreamConsumerRecordsLost"}
	case AtRisk:
		return Meaning{"at_risk", "About to lose data", Critical,
			"Raise the topic's retention now. It costs only disk, and buys time to find the cause.", "StreamConsumerRetentionAtRisk"}
	case Ahead:
		return Meaning{"ahead_of_end", "Ahead of the end", Critical,
			"Find out whether the topic was re-created or truncated, or is on another cluster, before any reset.", "StreamConsumerAheadOfEnd"}
	case Missing:
		return Meaning{"missing", "Missing", Critical,
			"Start it again, or take it out of the settings if it is gone for good.", "StreamConsumerMissing"}
	case Stuck:
		return Meaning{"stuck", "Stuck", Critical,
			"Read the log of the task or member that holds the stuck partitions. More capacity will not help.", "StreamConsumerStalled"}
	case Blind:
		return Meaning{"blind", "Blind", Critical,
			"The consumer may be well, but nothing shows it. Follow the last error, or run lag-exporter doctor.", "StreamConsumerReadingsStale"}
	case Unhealthy:
		return Meaning{"unhealthy", "Unhealthy", Critical,
			"Read the supervisor's recent errors and failed tasks in Druid.", "StreamDruidSupervisorUnhealthy"}
	case Slow:
		return Meaning{"slow", "Slow", Critical,
			"If all partitions are late, add capacity. If a few are, look for a hot key, or a task or broker that they share.", "StreamConsumerLagging"}
	case Behind:
		return Meaning{"behind", "Far behind", Critical,
			"Watch for a minute: a slow consumer moves, and a stuck one does not.", "StreamConsumerLagging"}
	case Stale:
		return Meaning{"stale", "Stale", Warning,
			"A slow task or broker usually answers again. If the reading reaches five minutes, follow the last error.", "StreamConsumerReadingsStale"}
	case Stopped:
		return Meaning{"stopped", "Stopped", Warning,
			"If it should be running, start it. If not, delete it or exclude it.", "StreamConsumerAbandoned"}
	case Unsure:
		return Meaning{"unknown", "Lag unknown", Warning,
			"Totals leave those partitions out. Follow the last error.", "StreamConsumerPartitionsUnknown"}
	case Unpublished:
		return Meaning{"publish_stuck", "Publish stuck", Warning,
			"Check deep storage, the metadata store and segment handoff.", "StreamDruidPublishStuck"}
	case CatchingUp:
		return Meaning{Name: "catching_up", Label: "Catching up", Level: Warning, Next: "Nothing, while the lag goes on falling."}
	case Suspended:
		return Meaning{Name: "suspended", Label: "Suspended", Level: Idle, Next: "Resume it before its headroom runs out."}
	case Unassigned:
		return Meaning{"unassigned", "No longer read", Idle,
			"If that is intended, delete the group's offsets for this topic.", "StreamConsumerTopicUnassigned"}
	case Abandoned:
		return Meaning{"abandoned", "Abandoned", Idle,
			"Delete it or exclude it. If it should be running, name it in the settings so that it pages.", "StreamConsumerAbandoned"}
	}
	return Meaning{Name: "ok", Label: "Keeping up", Level: OK}
}
