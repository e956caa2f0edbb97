package druid

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"

	"lag-exporter/internal/config"
	"lag-exporter/snapshot"
)

// Limits on one reply. A list is decoded row by row, so only its rows count against memory.
const (
	maxReply   = 8 << 20
	maxList    = 64 << 20
	maxHistory = 1 << 30
)

// client is the only way to Druid, and can only GET. No error of its own quotes a reply, since a reply may be a spec.
type client struct {
	settings                       config.Druid
	byHost, byServerName           *http.Transport
	overlordHostFits, taskHostFits atomic.Bool
	identity                       atomic.Pointer[identity]
}

func newClient(settings config.Druid) (*client, error) {
	c := &client{settings: settings}
	c.byHost, c.byServerName = c.newTransport(""), c.newTransport(settings.ServerName)
	c.overlordHostFits.Store(true)
	return c, c.reload()
}

// reload picks up rotated files. After a failure the last good ones stay in use.
func (c *client) reload() error {
	loaded, err := loadIdentity(c.settings)
	if err == nil {
		c.identity.Store(loaded)
	}
	return err
}

// request is one GET.
type request struct {
	url   string
	limit int64
	// task is the id of the task that must answer, since ports are reused.
	task string
	// anonymous withholds the credentials.
	anonymous bool
	decode    func(*json.Decoder) error
}

// errAbsent is Druid's own word that a supervisor or task does not exist. A proxy's 404 is not.
var errAbsent = errors.New("it does not exist")

// absence matches the words of Druid's check of rights, and those for a supervisor that goes just after that check.
var absence = regexp.MustCompile(`Cannot find any |^\{"error":"\[.*\] does not exist"\}`)

// errRedirect comes with the header of a 307.
var errRedirect = errors.New("HTTP 307, a redirect that is not to a leading Overlord")

// get follows no redirect.
func (c *client) get(ctx context.Context, r request) (http.Header, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, r.url, nil)
	if err != nil {
		return nil, snapshot.Faultf(snapshot.BadReply, "Druid gave an address that is not valid")
	}
	req.Header.Set("Accept", "application/json")
	req.Header.Set("User-Agent", "lag-exporter")
	hostFits := &c.overlordHostFits
	if r.task != "" {
		hostFits = &c.taskHostFits
		req.Header.Set("X-Druid-Task-Id", encodeAsJava(r.task))
		// A gzip reader is a hundred times the size of a task's reply.
		req.Header.Set("Accept-Encoding", "identity")
	}
	if c.settings.Username != "" && !r.anonymous {
		req.SetBasicAuth(c.settings.Username, c.identity.Load().password)
	}
	resp, err := c.send(req, hostFits)
	if err != nil {
		return nil, transportFault(ctx, err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return resp.Header, c.refusal(r, resp)
	}
	return resp.Header, decodeBody(ctx, r, resp)
}

// encodeAsJava matches Druid's own encoding, which older versions compare without decoding.
func encodeAsJava(id string) string {
	escaped := url.QueryEscape(id)
	if !strings.ContainsAny(escaped, "+~%") {
		return escaped
	}
	return strings.NewReplacer("+", "%20", "~", "%7E", "%2A", "*").Replace(escaped)
}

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

func decodeBody(ctx context.Context, r request, resp *http.Response) error {
	var err error = &http.MaxBytesError{Limit: r.limit}
	if resp.ContentLength <= r.limit {
		err = decodeAll(http.MaxBytesReader(nil, resp.Body, r.limit), r.decode)
	}
	excess, tooLarge := errors.AsType[*http.MaxBytesError](err)
	_, notJSON := errors.AsType[*json.SyntaxError](err)
	_, broken := errors.AsType[net.Error](err)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return transportFault(ctx, err)
	case tooLarge:
		return snapshot.Faultf(snapshot.BadReply, "the reply is larger than the limit of %d MiB", excess.Limit>>20)
	case strings.Contains(resp.Header.Get("Content-Type"), "html"):
		return snapshot.Faultf(snapshot.BadReply, "the reply is HTML, not JSON; a proxy or login page stands in front of Druid")
	case broken || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF):
		return snapshot.Faultf(snapshot.BadReply, "the reply was cut off before its JSON ended")
	case notJSON:
		return snapshot.Faultf(snapshot.BadReply, "the reply is not JSON")
	}
	return &snapshot.Fault{Reason: snapshot.BadReply, Err: errShape}
}
