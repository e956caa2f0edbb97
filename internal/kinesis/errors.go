package kinesis

import (
	"context"
	"crypto/tls"
	"errors"
	"net/url"

	"github.com/aws/smithy-go"

	"lag-exporter/snapshot"
)

const (
	codeNotFound        = "ResourceNotFoundException"
	codeExpiredIterator = "ExpiredIteratorException"
)

// codeOf is the name that AWS gave to an error, or empty.
func codeOf(err error) string {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api.ErrorCode()
	}
	return ""
}

func throttled(err error) bool {
	switch codeOf(err) {
	case "ProvisionedThroughputExceededException", "LimitExceededException", "KMSThrottlingException", "ThrottlingException":
		return true
	}
	return false
}

// fault classes an error of the SDK, and drops the request id, which would make each repeat look like a new problem.
func fault(err error) error {
	if err == nil {
		return nil
	}
	if classed, ok := errors.AsType[*snapshot.Fault](err); ok {
		return classed
	}
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return refusal(api)
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return &snapshot.Fault{Reason: snapshot.TLS, Err: err}
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return snapshot.Faultf(snapshot.Timeout, "AWS did not answer in time")
	}
	if _, ok := errors.AsType[*smithy.DeserializationError](err); ok {
		// The decoder's own message may quote a record.
		return snapshot.Faultf(snapshot.BadReply, "the reply is not one of Kinesis")
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request
	}
	return &snapshot.Fault{Reason: snapshot.Unreachable, Err: err}
}

func refusal(api smithy.APIError) error {
	reason := snapshot.BadReply
	switch api.ErrorCode() {
	case "UnrecognizedClientException", "InvalidSignatureException", "IncompleteSignatureException", "ExpiredTokenException",
		"MissingAuthenticationTokenException", "InvalidClientTokenId", "SignatureDoesNotMatch", "IncompleteSignature", "ExpiredToken":
		// The message about a wrong signature quotes the request, with its session token.
		return snapshot.Faultf(snapshot.Authentication, "AWS refused the credentials: %s", api.ErrorCode())
	case "AccessDeniedException", "AccessDenied", "NotAuthorized", "OptInRequired", "KMSAccessDeniedException":
		reason = snapshot.Authorization
	}
	return snapshot.Faultf(reason, "%.80s: %.400s", api.ErrorCode(), api.ErrorMessage())
}
