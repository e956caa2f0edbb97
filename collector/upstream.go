package collector

import (
	"cmp"
	"slices"
	"time"

	"lag-exporter/snapshot"
)

// errorLogEvery spaces the lines about failed calls while they go on failing.
const errorLogEvery = time.Minute

// upstream judges a system by the calls that ended since the last snapshot.
type upstream struct {
	snapshot.Upstream
	succeeded bool
	// outage is a failed call to the system as a whole. refusal is any call turned away for its credentials or rights.
	outage, refusal error

	// unlogged counts the failures since the last line, of which example is the latest.
	unlogged        int
	example         error
	exampleConsumer string
	loggedAt        time.Time
}

func (c *Collector) upstream(id snapshot.UpstreamID) *upstream {
	if c.upstreams[id] == nil {
		c.upstreams[id] = &upstream{Upstream: snapshot.Upstream{
			UpstreamID: id, Problem: snapshot.Faultf(snapshot.Starting, "it has not answered yet"),
		}}
	}
	return c.upstreams[id]
}

// answered notes a call to the system as a whole.
func (u *upstream) answered(err error) {
	if err == nil {
		u.succeeded = true
		return
	}
	u.outage = err
	u.failed(err, "")
}

// failed notes a failure, if there is one, of a single task, group or partition.
func (u *upstream) failed(err error, consumer string) {
	if err == nil {
		return
	}
	u.Errors++
	u.unlogged++
	u.example, u.exampleConsumer = err, consumer
	if reason := snapshot.ReasonOf(err); reason == snapshot.Authentication || reason == snapshot.Authorization {
		u.refusal = err
	}
}

// down is the upstream's problem, once it has one of its own.
func (u *upstream) down() error {
	if snapshot.ReasonOf(u.Problem) == snapshot.Starting {
		return nil
	}
	return u.Problem
}

func (c *Collector) judgeUpstreams(now time.Time) {
	used := map[*upstream]bool{}
	for _, s := range c.sources {
		used[s.upstream] = true
	}
	for _, s := range c.streams {
		used[s.upstream] = true
	}
	for id, u := range c.upstreams {
		if used[u] {
			c.judge(u, now)
		} else {
			delete(c.upstreams, id)
		}
	}
}

func (c *Collector) judge(u *upstream, now time.Time) {
	before := snapshot.ReasonOf(u.Problem)
	switch {
	case u.refusal != nil:
		u.Problem = u.refusal
	case u.succeeded:
		u.Problem = nil
	case u.outage != nil:
		u.Problem = u.outage
	}
	if u.succeeded {
		u.LastSuccess = now
	}
	u.succeeded, u.outage, u.refusal = false, nil, nil

	log := c.Log.With("upstream", u.System, "name", u.Name)
	switch reason := snapshot.ReasonOf(u.Problem); {
	case reason != before && u.Problem == nil:
		log.Info("upstream is up")
	case reason != before:
		log.Error("upstream is down", "reason", reason, "err", u.Problem)
		u.unlogged, u.loggedAt = 0, now
	case u.unlogged > 0 && now.Sub(u.loggedAt) >= errorLogEvery:
		if u.exampleConsumer != "" {
			log = log.With("consumer", u.exampleConsumer)
		}
		log.Warn("calls failed", "count", u.unlogged, "latest", u.example)
		u.unlogged, u.loggedAt = 0, now
	}
}

func (c *Collector) viewUpstreams() []snapshot.Upstream {
	var views []snapshot.Upstream
	for _, u := range c.upstreams {
		views = append(views, u.Upstream)
	}
	slices.SortFunc(views, func(a, b snapshot.Upstream) int {
		return cmp.Or(cmp.Compare(a.System, b.System), cmp.Compare(a.Name, b.Name))
	})
	return views
}
