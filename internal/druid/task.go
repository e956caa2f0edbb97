package druid

import (
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"lag-exporter/snapshot"
)

const (
	// startingTime is how long a new task may refuse calls without that being a fault.
	startingTime = time.Minute
	// afterlife is how long an ended task may still matter: until the supervisor has replaced the successors of one that
	// failed to publish, and a successor has said where it starts.
	afterlife = 2 * time.Minute
	// forgetAfter bounds the wait for the outcome of a task.
	forgetAfter = time.Hour
)

// publishing is the status of a task that has stopped reading for good.
const publishing = "PUBLISHING"

// task is one indexing task. Its supervisor's lock guards all that changes, except the jobs.
type task struct {
	supervisor *supervisor
	id         string
	// group is the id without its random end. Replicas share it.
	group string
	// created is on Druid's clock.
	created time.Time
	// phase spreads routine calls over the rounds.
	phase int64
	// Discover starts the first two, and read the others.
	outcomeJob, startJob, statusJob, detailJob job

	// firstRound and lastRound are those of the lists that showed it.
	firstRound, lastRound int64
	listedAt              time.Time
	inList                bool
	location              location
	chat                  chat
	// feed is nil until a spec has been read since the task was listed.
	feed       *feed
	startingBy time.Time

	// answered says that it has ever replied. err is why the last read failed.
	answered bool
	err      error
	// askedAt is when the read in flight began, and failedAt when the last one that failed did.
	askedAt, failedAt time.Time
	offsets           offsets
	readAt            time.Time
	holder            *snapshot.Holder
	// held has the task's partitions as its keys.
	held offsets

	// status is the task's own word. It was asked for in the supervisor's generation checked.
	status     string
	statusErr  error
	statusAt   time.Time
	checked    int64
	sawReading bool
	// publishingSince also covers a publish at a checkpoint. dated says that Druid gave it.
	publishingSince time.Time
	dated           bool
	// superseded says that a successor has been seen, so its offsets will never be a reading again.
	superseded bool

	// replay is the start of the oldest unpublished sequence, whose id is sequence. start is that of the very first.
	replay, start offsets
	sequence      int
	checkpointed  bool
	published     bool
	// ends are where it stopped, less the partitions whose successor has been compared with them.
	ends     offsets
	endsRead bool
	// mismatched are the partitions for which its start has been reported.
	mismatched []partition

	// unreadStart holds the inclusive starts of a Kinesis task.
	unreadStart map[string]string
	startAsked  bool

	// cached are its offsets at the last look at the supervisor's cache, which first had any at cachedAt.
	cached   offsets
	cachedAt time.Time
	viaCache bool

	// leftList is on Druid's clock, and endedAt is when the outcome was learned.
	leftList, endedAt time.Time
	outcome           string
	// reset says that it was killed because its offsets were reset.
	reset bool
}

// chat is where a task answers.
type chat struct {
	url, host string
	anonymous bool
}

// chatAt prefers TLS, except where nothing suggests that the task's certificate could be verified.
func (c *client) chatAt(at location, id string, secureOverlord bool) chat {
	address, port := url.URL{Scheme: "http"}, at.Port
	if at.TLSPort > 0 && (secureOverlord || at.Port <= 0 || c.settings.CAFile != "" || c.settings.ServerName != "") {
		address.Scheme, port = "https", at.TLSPort
	}
	if at.Host == "" || port <= 0 {
		return chat{}
	}
	address.Host = net.JoinHostPort(strings.Trim(at.Host, "[]"), strconv.Itoa(port))
	return chat{
		url:  address.String() + "/druid/worker/v1/chat/" + url.PathEscape(id) + "/",
		host: address.Host, anonymous: secureOverlord && address.Scheme == "http",
	}
}

// updateTasks takes in this round's running tasks.
func (s *supervisor) updateTasks(p *pass, running []*taskRow) {
	now := time.Now()
	for _, row := range running {
		t := s.tasks[row.ID]
		if t == nil {
			t = s.addTask(p, row)
		}
		at := row.Location
		if at.Host == "" {
			// On Kubernetes, a new leader lists a running task without an address until it has looked the pod up.
			at = t.location
		}
		if t.location != at || p.secure && strings.HasPrefix(t.chat.url, "http:") && !t.chat.anonymous {
			t.location, t.chat = at, s.source.client.chatAt(at, row.ID, p.secure)
		}
		t.lastRound, t.listedAt = p.round, now
	}
	for _, t := range s.tasks {
		if t.live() && (t.answered || t.viaCache) {
			s.lastActive = now
		}
		if inList := t.lastRound == p.round; inList != t.inList {
			t.inList, t.leftList = inList, now.Add(p.skew)
			s.generation++
		}
		if t.inList && t.feed == nil {
			s.specDue = 0
		}
		switch {
		case t.inList:
			if s.spec != nil && s.spec.kind == kinesis && t.unreadStart == nil && (!t.startAsked || t.routine(p.round)) {
				p.lookUp(&t.startJob, t.readStart)
			}
		case !t.matters(now):
			s.drop(t)
		case t.outcome == "" && (p.round == t.lastRound+1 || t.routine(p.round)):
			p.lookUp(&t.outcomeJob, t.readOutcome)
		}
	}
}

func (s *supervisor) addTask(p *pass, row *taskRow) *task {
	t := &task{
		supervisor: s, id: row.ID, group: row.ID[:max(strings.LastIndexByte(row.ID, '_'), 0)], created: row.CreatedTime,
		phase: int64(len(s.tasks) + len(s.id)), firstRound: p.round, startingBy: time.Now().Add(startingTime),
		holder: &snapshot.Holder{Name: row.ID, Via: snapshot.ViaTask},
	}
	// A task that appears later may have waited for a slot, so only those of the first list are dated by their creation.
	if p.round == 1 {
		t.startingBy = row.CreatedTime.Add(startingTime - p.skew)
	}
	s.tasks[t.id] = t
	return t
}

// matters is for a task that has left the list.
func (t *task) matters(now time.Time) bool {
	if t.outcome == "" {
		return now.Sub(t.listedAt) < forgetAfter
	}
	// A task that was last seen reading may still have failed in a publish, between two rounds.
	return (t.outcome == failed && !t.reset && t.held != nil || len(t.ends) > 0) && now.Sub(t.endedAt) < afterlife
}

// claim records the partitions of a task the first time that any reply shows them.
func (s *supervisor) claim(t *task, held offsets) {
	if t.held != nil || len(held) == 0 || s.tasks[t.id] != t {
		return
	}
	t.held = held
	for p := range held {
		s.holders[p] = append(s.holders[p], t)
	}
}

func (s *supervisor) drop(t *task) {
	delete(s.tasks, t.id)
	for p := range t.held {
		if s.holders[p] = slices.DeleteFunc(s.holders[p], func(other *task) bool { return other == t }); len(s.holders[p]) == 0 {
			delete(s.holders, p)
		}
	}
	if t.start == nil {
		// It may have stood between a publishing task and the next that is seen.
		s.forgetHandovers()
	}
}

func (t *task) routine(round int64) bool { return (round+t.phase)%routineRounds == 0 }

// live also holds for a task that a list left out, for as long as it answers and is not known to have ended.
func (t *task) live() bool { return t.inList || t.outcome == "" && t.answered && t.err == nil }

// ready says that enough is known to make sense of its offsets.
func (t *task) ready() bool { return t.feed != nil && (t.feed.kind == kafka || t.startAsked) }

// current says that it reads what the supervisor's latest spec reads.
func (t *task) current() bool { return t.feed != nil && *t.feed == t.supervisor.spec.feed }

func (t *task) neverReached() bool { return !t.answered && t.err != nil }

func (t *task) starting() bool { return !t.answered && time.Now().Before(t.startingBy) }

func (t *task) reading() bool { return t.live() && t.err == nil && t.status != publishing }
