package druid

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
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
		req.Header.Set("X-Druid-Task-Id", asJava.Replace(url.QueryEscape(r.task)))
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

// asJava turns Go's escaping into Druid's, which older versions compare without decoding.
var asJava = strings.NewReplacer("+", "%20", "~", "%7E", "%2A", "*")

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
