package snapshot

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// System is the kind of an upstream.
type System string

// The values of the upstream label.
const (
	Druid     System = "druid"
	Kafka     System = "kafka"
	Kinesis   System = "kinesis"
	ZooKeeper System = "zookeeper"
)

// UpstreamID names a system that the exporter calls. For Kafka and Kinesis, Name is the stream_cluster label.
type UpstreamID struct {
	System System
	Name   string
}

// Upstream is the health of one such system.
type Upstream struct {
	UpstreamID
	// Problem is nil while it is up.
	Problem     error
	LastSuccess time.Time
	// Unlisted says why consumers may be absent from the snapshot: its latest listing failed, was partial, or has not come.
	Unlisted error
	// Errors counts failed calls, those to single tasks, groups and brokers included.
	Errors uint64
}

// Reason classes a failure. It is a label value, so there are few.
type Reason string

// The reasons.
const (
	// Starting: nothing has answered or failed yet.
	Starting       Reason = "starting"
	Unreachable    Reason = "unreachable"
	Timeout        Reason = "timeout"
	TLS            Reason = "tls"
	Authentication Reason = "authentication"
	Authorization  Reason = "authorization"
	// BadReply: an answer came that could not be used, such as HTML from a proxy.
	BadReply Reason = "bad_reply"
)

// Fault is an error with a Reason. Its text reaches logs and pages, so it holds no secret and no spec.
type Fault struct {
	Reason Reason
	Err    error
}

// Faultf formats like fmt.Errorf.
func Faultf(reason Reason, format string, args ...any) error {
	return &Fault{reason, fmt.Errorf(format, args...)}
}

func (f *Fault) Error() string { return f.Err.Error() }
func (f *Fault) Unwrap() error { return f.Err }

// ReasonOf classes any error. It is empty for nil.
func ReasonOf(err error) Reason {
	if err == nil {
		return ""
	}
	if fault, ok := errors.AsType[*Fault](err); ok {
		return fault.Reason
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return Timeout
	}
	return Unreachable
}
