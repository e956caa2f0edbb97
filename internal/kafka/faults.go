package kafka

import (
	"context"
	"errors"
	"regexp"
	"strings"

	rd "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"lag-exporter/snapshot"
)

// jwt matches a token, since librdkafka quotes a token server's reply when it cannot use it.
var jwt = regexp.MustCompile(`eyJ[\w.-]*`)

// classify gives an error its reason and, where there is a usual one, its fix.
func classify(err error) error {
	if _, done := errors.AsType[*snapshot.Fault](err); done {
		return err
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return snapshot.Faultf(snapshot.Timeout, "no answer in time")
	}
	switch codeOf(err) {
	case rd.ErrAuthentication, rd.ErrSaslAuthenticationFailed:
		// A broker that dies or hangs during a login, or expects none just now, has refused no credentials.
		quoted := func(code rd.ErrorCode) bool { return strings.Contains(err.Error(), code.String()) }
		if quoted(rd.ErrTransport) || quoted(rd.ErrTimedOut) || quoted(rd.ErrIllegalSaslState) {
			break
		}
		return snapshot.Faultf(snapshot.Authentication, "%s; check the SASL mechanism, user and password or token",
			strings.TrimSpace(jwt.ReplaceAllString(err.Error(), "<token>")))
	case rd.ErrTopicAuthorizationFailed:
		return snapshot.Faultf(snapshot.Authorization, "%w; grant the exporter's principal the Describe ACL on the topic", err)
	case rd.ErrGroupAuthorizationFailed:
		return snapshot.Faultf(snapshot.Authorization, "%w; grant the exporter's principal the Describe ACL on the group", err)
	case rd.ErrClusterAuthorizationFailed:
		return snapshot.Faultf(snapshot.Authorization, "%w; grant the exporter's principal the Describe ACL on the cluster", err)
	case rd.ErrTimedOut, rd.ErrTimedOutQueue, rd.ErrRequestTimedOut:
		return &snapshot.Fault{Reason: snapshot.Timeout, Err: err}
	case rd.ErrBadMsg, rd.ErrUnderflow, rd.ErrUnsupportedFeature, rd.ErrUnsupportedVersion:
		return &snapshot.Fault{Reason: snapshot.BadReply, Err: err}
	}
	// Under TLS 1.3 a refused client certificate arrives after the handshake, as a failed read.
	if codeOf(err) == rd.ErrSsl || strings.Contains(err.Error(), "SSL routines") {
		return snapshot.Faultf(snapshot.TLS, "%w; check ssl.ca.location, the client certificate, and that the port speaks TLS", err)
	}
	return &snapshot.Fault{Reason: snapshot.Unreachable, Err: err}
}

// codeOf is librdkafka's code for an error, or ErrUnknown for one from elsewhere.
func codeOf(err error) rd.ErrorCode {
	if known, ok := errors.AsType[rd.Error](err); ok {
		return known.Code()
	}
	return rd.ErrUnknown
}

// failure is nil for the rd.Error that means success.
func failure(err rd.Error) error {
	if err.Code() == rd.ErrNoError {
		return nil
	}
	return err
}

// isSilence reports whether a classed error says only that no useful answer came.
func isSilence(err error) bool {
	reason := snapshot.ReasonOf(err)
	return reason == snapshot.Timeout || reason == snapshot.Unreachable
}
