package druid

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"lag-exporter/snapshot"
)

const (
	apiPath      = "/druid/indexer/v1/"
	maxRedirects = 3
)

// overlord is whichever Overlord leads.
type overlord struct {
	client     *client
	configured []*url.URL
	// next is the configured address to try first. Only survey uses it.
	next int
	// leader is where the last survey was answered, or nil if it failed.
	leader atomic.Pointer[url.URL]
	gate   gate
}

// survey is what the leader knows from memory and one query.
type survey struct {
	supervisors map[string]condition
	tasks       []*taskRow
	// secure says that it came over TLS.
	secure bool
	// skew is how far Druid's clock is ahead of ours.
	skew time.Duration
}

// survey tries the last leader, then each configured address. An address that hangs uses up the context, so the next
// survey begins after it.
func (o *overlord) survey(ctx context.Context) (*survey, error) {
	var failure error
	last := o.leader.Load()
	if last != nil {
		found, err := o.surveyAt(ctx, last)
		if err == nil {
			return found, nil
		}
		failure = err
		o.leader.Store(nil)
	}
	for range o.configured {
		address := o.configured[o.next]
		if last == nil || *address != *last {
			if ctx.Err() != nil && failure != nil {
				break
			}
			found, err := o.surveyAt(ctx, address)
			if err == nil {
				return found, nil
			}
			// A refusal says more than another address being down.
			if failure == nil || snapshot.ReasonOf(failure) == snapshot.Unreachable {
				failure = err
			}
		}
		o.next = (o.next + 1) % len(o.configured)
	}
	return nil, failure
}

func (o *overlord) surveyAt(ctx context.Context, address *url.URL) (*survey, error) {
	found := &survey{supervisors: map[string]condition{}}
	sent := time.Now()
	address, header, err := o.follow(ctx, address, "supervisor?state=true", maxReply, rows(func(row *supervisorRow) error {
		found.supervisors[row.ID] = row.condition
		return require(row.ID != "")
	}))
	if err != nil {
		return nil, err
	}
	found.skew = clockSkew(header, sent, time.Now())
	// No filter by type or datasource: after a change of leader, Druid's filters miss every task that it inherited.
	address, _, err = o.follow(ctx, address, "runningTasks", maxList, streamTasks(&found.tasks))
	if err != nil {
		return nil, err
	}
	found.secure = address.Scheme == "https"
	o.leader.Store(address)
	return found, nil
}

// clockSkew is 0 unless the Date header, which is cut to the second, proves otherwise. It then errs towards a later clock.
func clockSkew(header http.Header, sent, received time.Time) time.Duration {
	date, err := http.ParseTime(header.Get("Date"))
	if latest := date.Add(time.Second).Sub(sent); err == nil && (latest < 0 || date.After(received)) {
		return latest
	}
	return 0
}

// follow asks address, or the leader that it names, and returns who answered.
func (o *overlord) follow(ctx context.Context, address *url.URL, path string, limit int64, decode func(*json.Decoder) error) (*url.URL, http.Header, error) {
	for hop := 0; ; hop++ {
		header, err := o.client.get(ctx, request{url: address.String() + apiPath + path, limit: limit, decode: decode})
		if errors.Is(err, errRedirect) && hop < maxRedirects {
			var leader *url.URL
			if leader, err = leaderIn(header.Get("Location"), address, path); err == nil {
				address = leader
				continue
			}
		}
		if err != nil {
			endpoint, _, _ := strings.Cut(path, "?")
			return nil, nil, fmt.Errorf("GET %s%s%s: %w", address, apiPath, endpoint, err)
		}
		return address, header, nil
	}
}

// leaderIn accepts only what a standby sends: the same API path at another address. The credentials go there too.
func leaderIn(location string, from *url.URL, path string) (*url.URL, error) {
	to, err := from.Parse(location)
	if err != nil {
		return nil, &snapshot.Fault{Reason: snapshot.BadReply, Err: errRedirect}
	}
	endpoint, _, _ := strings.Cut(path, "?")
	endpoint, _ = url.PathUnescape(endpoint)
	prefix, samePath := strings.CutSuffix(to.Path, apiPath+endpoint)
	switch {
	case !samePath || to.Scheme != "http" && to.Scheme != "https":
		return nil, &snapshot.Fault{Reason: snapshot.BadReply, Err: errRedirect}
	case from.Scheme == "https" && to.Scheme == "http":
		return nil, snapshot.Faultf(snapshot.TLS, "refused a redirect from https to http://%s; set druid.enableTlsPort on every Overlord", to.Host)
	}
	return &url.URL{Scheme: to.Scheme, Host: to.Host, Path: prefix}, nil
}

// get asks the leader that the last survey found.
func (o *overlord) get(ctx context.Context, path string, limit int64, decode func(*json.Decoder) error) error {
	leave, err := o.gate.enter(ctx)
	if err != nil {
		return err
	}
	defer leave()
	leader := o.leader.Load()
	if leader == nil {
		return snapshot.Faultf(snapshot.Unreachable, "no Overlord answers")
	}
	_, _, err = o.follow(ctx, leader, path, limit, decode)
	return err
}
