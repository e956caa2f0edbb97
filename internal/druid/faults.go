package druid

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"

	"lag-exporter/snapshot"
)

// errAbsent is Druid's own word that a supervisor or task does not exist. A proxy's 404 is not.
var errAbsent = errors.New("it does not exist")

// absence matches the words of Druid's check of rights, and those for a supervisor that goes just after that check.
var absence = regexp.MustCompile(`Cannot find any |^\{"error":"\[.*\] does not exist"\}`)

// errRedirect comes with the header of a 307.
var errRedirect = errors.New("HTTP 307, a redirect that is not to a leading Overlord")

func transportFault(ctx context.Context, err error) error {
	if fault := tlsFault(err); fault != nil {
		return fault
	}
	network, isNetwork := errors.AsType[net.Error](err)
	switch {
	case ctx.Err() != nil || isNetwork && network.Timeout():
		return snapshot.Faultf(snapshot.Timeout, "no answer in time")
	case isNetwork:
		return snapshot.Faultf(snapshot.Unreachable, "%w", err)
	case strings.Contains(err.Error(), "malformed"):
		return snapshot.Faultf(snapshot.BadReply, "the reply is not HTTP; check the scheme and port in LAG_DRUID_URL")
	}
	return snapshot.Faultf(snapshot.Unreachable, "the connection ended without a reply: %w", err)
}

// tlsFault names the setting behind a failed handshake. It is nil for any other error.
func tlsFault(err error) error {
	_, wrongName := errors.AsType[x509.HostnameError](err)
	_, unknownAuthority := errors.AsType[x509.UnknownAuthorityError](err)
	_, invalid := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	alert, _ := errors.AsType[*net.OpError](err)
	switch {
	case wrongName:
		return snapshot.Faultf(snapshot.TLS, "%w; set LAG_DRUID_SERVER_NAME to a name in the certificate", err)
	case unknownAuthority:
		return snapshot.Faultf(snapshot.TLS, "%w; set LAG_DRUID_CA_FILE to the authority that signed it", err)
	case invalid:
		return snapshot.Faultf(snapshot.TLS, "%w", err)
	case notTLS:
		return snapshot.Faultf(snapshot.TLS, "the port does not speak TLS; check the scheme and port in LAG_DRUID_URL")
	case alert != nil && alert.Op == "remote error":
		return snapshot.Faultf(snapshot.TLS, "%w; if Druid asks for a client certificate, check LAG_DRUID_CERT_FILE and LAG_DRUID_KEY_FILE", err)
	}
	return nil
}

func (c *client) refusal(r request, resp *http.Response) error {
	opening, _ := io.ReadAll(io.LimitReader(resp.Body, 4096))
	code := resp.StatusCode
	switch {
	case code == http.StatusTemporaryRedirect:
		return &snapshot.Fault{Reason: snapshot.BadReply, Err: errRedirect}
	case code == http.StatusUnauthorized && c.settings.Username == "":
		return snapshot.Faultf(snapshot.Authentication, "HTTP 401, Druid asks for credentials; set LAG_DRUID_USERNAME and LAG_DRUID_PASSWORD")
	case code == http.StatusUnauthorized && r.anonymous:
		return snapshot.Faultf(snapshot.TLS, "HTTP 401 from a task without TLS, which is not sent the credentials of an https Overlord; set druid.enableTlsPort for the tasks")
	case code == http.StatusUnauthorized:
		return snapshot.Faultf(snapshot.Authentication, "HTTP 401, Druid refused the credentials; check LAG_DRUID_USERNAME and LAG_DRUID_PASSWORD")
	case code == http.StatusForbidden:
		return snapshot.Faultf(snapshot.Authorization, "HTTP 403; give the user in LAG_DRUID_USERNAME READ on the DATASOURCE")
	case r.task != "" && (code == http.StatusBadRequest || code == http.StatusNotFound || code == http.StatusServiceUnavailable):
		return snapshot.Faultf(snapshot.Unreachable, "HTTP %d, the task is starting or has ended", code)
	case (code == http.StatusBadRequest || code == http.StatusNotFound) && absence.Match(opening):
		return &snapshot.Fault{Reason: snapshot.BadReply, Err: errAbsent}
	case code == http.StatusServiceUnavailable:
		return snapshot.Faultf(snapshot.Unreachable, "HTTP 503, no Overlord is leading or a proxy cannot reach it")
	case code == http.StatusBadGateway || code == http.StatusGatewayTimeout:
		return snapshot.Faultf(snapshot.Unreachable, "HTTP %d, the Router or a proxy cannot reach the Overlord", code)
	case code == http.StatusTooManyRequests:
		return snapshot.Faultf(snapshot.Unreachable, "HTTP 429, Druid or a proxy is turning requests away; see druid.server.http.enableRequestLimit and numThreads")
	case code >= http.StatusInternalServerError || r.task != "":
		return snapshot.Faultf(snapshot.BadReply, "HTTP %d %s", code, http.StatusText(code))
	case code == http.StatusBadRequest && bytes.Contains(opening, []byte("HTTPS")):
		return snapshot.Faultf(snapshot.TLS, "the port expects TLS; use https in LAG_DRUID_URL")
	}
	return snapshot.Faultf(snapshot.BadReply, "HTTP %d %s; LAG_DRUID_URL must lead straight to an Overlord, or to a Router with druid.router.managementProxy.enabled",
		code, http.StatusText(code))
}
