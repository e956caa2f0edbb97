package fakedruid

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

const completionTimeout = 30 * time.Minute

func stamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

func orNull(value string) any {
	if value == "" {
		return nil
	}
	return value
}

func (c *Cluster) overlordRoutes() *http.ServeMux {
	routes := http.NewServeMux()
	for path, answer := range map[string]func(*http.Request) reply{
		"supervisor":             c.list,
		"supervisor/history":     c.history,
		"supervisor/{id}":        c.ofSupervisor((*Supervisor).specReply),
		"supervisor/{id}/status": c.ofSupervisor((*Supervisor).statusReply),
		"runningTasks":           c.runningTasks,
		"tasks":                  c.completeTasks,
		"task/{id}":              c.ofTask((*Task).payloadReply),
		"task/{id}/status":       c.ofTask(func(t *Task) reply { return ok(object{"task": t.ID, "status": t.row()}) }),
		"task/{id}/reports":      c.ofTask((*Task).reportReply),
	} {
		routes.HandleFunc("GET /druid/indexer/v1/"+path, c.route(answer))
	}
	return routes
}

func (c *Cluster) ofSupervisor(body func(*Supervisor) object) func(*http.Request) reply {
	return func(r *http.Request) reply {
		if s := c.supervisors[r.PathValue("id")]; s != nil && !s.terminated {
			return ok(body(s))
		}
		return reply{http.StatusNotFound, text("Cannot find any supervisor with id: [" + r.PathValue("id") + "]")}
	}
}

func (c *Cluster) ofTask(answer func(*Task) reply) func(*http.Request) reply {
	return func(r *http.Request) reply {
		if t := c.tasks[r.PathValue("id")]; t != nil {
			return answer(t)
		}
		return reply{http.StatusNotFound, text("Cannot find any task with id: [" + r.PathValue("id") + "]")}
	}
}

func (s *Supervisor) healthy() bool { return !strings.HasPrefix(s.state, "UNHEALTHY") }

func (c *Cluster) list(r *http.Request) reply {
	rows := []object{}
	name, _, _ := r.BasicAuth()
	for id, s := range c.supervisors {
		if !s.terminated && !c.users[name].ReadOnly {
			// Real Druid prints false here even for a suspended supervisor.
			rows = append(rows, object{"id": id, "state": s.state, "detailedState": s.detailedState, "healthy": s.healthy(), "suspended": false})
		}
	}
	return ok(rows)
}

func (c *Cluster) history(*http.Request) reply {
	all := object{}
	for id, s := range c.supervisors {
		versions := []object{{"spec": s.specReply(), "version": stamp(c.now().Add(-time.Hour))}}
		if s.terminated {
			tombstone := object{"type": "NoopSupervisorSpec", "dataSources": []string{s.spec.Datasource}}
			versions = slices.Insert(versions, 0, object{"spec": tombstone, "version": stamp(c.now())})
		}
		all[id] = versions
	}
	return ok(all)
}

func (s *Supervisor) specReply() object {
	io := object{"stream": cmp.Or(s.spec.Topic, s.spec.Pattern), "completionTimeout": "PT1800S"}
	switch s.spec.Type {
	case "kafka":
		properties := object{}
		if s.spec.Bootstrap != "" {
			properties["bootstrap.servers"] = s.spec.Bootstrap
		}
		maps.Copy(properties, s.spec.Properties)
		io["topic"], io["topicPattern"], io["consumerProperties"] = orNull(s.spec.Topic), orNull(s.spec.Pattern), properties
	case "kinesis":
		io["endpoint"] = s.spec.Endpoint
	default:
		return object{"type": s.spec.Type, "spec": object{"dataSource": s.spec.Datasource}, "suspended": s.suspended}
	}
	if s.spec.BoundedAt != nil {
		io["boundedStreamConfig"] = object{"endSequenceNumbers": s.spec.BoundedAt}
	}
	inner := object{"dataSchema": object{"dataSource": s.spec.Datasource}, "ioConfig": io, "tuningConfig": object{"offsetFetchPeriod": "PT5S"}}
	outer := object{"type": s.spec.Type, "spec": inner, "suspended": s.suspended}
	maps.Copy(outer, inner)
	return outer
}

func (s *Supervisor) statusReply() object {
	now := s.cluster.now()
	payload := object{
		"dataSource": s.spec.Datasource, "stream": cmp.Or(s.spec.Topic, s.spec.Pattern), "replicas": 1, "durationSeconds": 3600,
		"suspended": s.suspended, "healthy": s.healthy(), "state": s.state, "detailedState": s.detailedState, "recentErrors": []object{},
	}
	highest := s.refreshCache()
	ends := highest
	if s.spec.Ends != nil {
		ends = s.spec.Ends()
	}
	active, publishing := []object{}, []object{}
	for _, t := range s.running {
		row := object{
			"id": t.ID, "type": "ACTIVE", "startingOffsets": t.start, "currentOffsets": with[any](t.cached, nil),
			"startTime": stamp(t.created), "remainingSeconds": 3600,
		}
		if t.status == "STARTING" || t.status == "NOT_STARTED" {
			row["startTime"], row["remainingSeconds"] = nil, nil
		}
		if t.status == "PUBLISHING" {
			row["type"], row["remainingSeconds"] = "PUBLISHING", int((completionTimeout - now.Sub(t.stopped)).Seconds())
			publishing = append(publishing, row)
			continue
		}
		lag := Offsets{}
		for key, offset := range numbers(t.cached) {
			lag[key] = ends[key] - offset
		}
		row["lag"] = lag
		active = append(active, row)
	}
	payload["activeTasks"], payload["publishingTasks"], payload["partitions"] = active, publishing, len(ends)
	if s.spec.Type == "kafka" {
		lags, sum := Offsets{}, int64(0)
		if !s.cacheEmpty {
			for key, end := range ends {
				lags[key] = end - highest[key]
				sum += max(lags[key], 0)
			}
			payload["latestOffsets"], payload["offsetsLastUpdated"] = ends, stamp(now)
		}
		payload["minimumLag"], payload["aggregateLag"] = lags, sum
	}
	return object{"id": s.spec.ID, "generationTime": stamp(now), "payload": payload}
}

// refreshCache polls the tasks as the supervisor does, and returns its idea of the position.
func (s *Supervisor) refreshCache() Offsets {
	highest := numbers(s.stored)
	for _, t := range s.running {
		switch {
		case s.cacheEmpty || t.status == "STARTING" || t.status == "NOT_STARTED":
			t.cached = nil
		case t.thawed == nil && !s.cacheHeld:
			t.advance()
			t.cached = t.current
		}
		for key, offset := range numbers(t.cached) {
			if !s.suspended {
				highest[key] = max(highest[key], offset)
			}
		}
	}
	return highest
}

func numbers(all positions) Offsets {
	offsets := Offsets{}
	for key, value := range all {
		if offset, is := value.(int64); is {
			offsets[key] = offset
		}
	}
	return offsets
}

type location struct {
	Host    any `json:"host"`
	Port    int `json:"port"`
	TLSPort int `json:"tlsPort"`
}

// taskRow is a struct, since thousands are encoded for each list.
type taskRow struct {
	ID                 string   `json:"id"`
	GroupID            string   `json:"groupId"`
	Type               string   `json:"type"`
	CreatedTime        string   `json:"createdTime"`
	QueueInsertionTime string   `json:"queueInsertionTime"`
	StatusCode         string   `json:"statusCode"`
	Status             string   `json:"status"`
	RunnerStatusCode   string   `json:"runnerStatusCode"`
	Duration           int64    `json:"duration"`
	Location           location `json:"location"`
	DataSource         string   `json:"dataSource"`
	ErrorMsg           any      `json:"errorMsg"`
}

func (t *Task) row() taskRow {
	c, spec, created := t.cluster, t.supervisor.spec, stamp(t.created)
	row := taskRow{
		ID: t.ID, GroupID: "index_" + spec.Type + "_" + spec.ID, Type: "index_" + spec.Type, CreatedTime: created, QueueInsertionTime: created,
		StatusCode: t.outcome, Status: t.outcome, RunnerStatusCode: "RUNNING", Duration: -1,
		Location: location{"127.0.0.1", c.taskPort, -1}, DataSource: spec.Datasource, ErrorMsg: orNull(t.failure),
	}
	if c.options.TLS != nil && !c.options.PlainTasks {
		row.Location.Port, row.Location.TLSPort = -1, c.taskPort
	}
	if t.unlocated {
		row.Location = location{nil, -1, -1}
	}
	if t.outcome != "RUNNING" {
		row.RunnerStatusCode, row.Duration = "NONE", t.ended.Sub(t.created).Milliseconds()
	}
	return row
}

func (c *Cluster) runningTasks(*http.Request) reply {
	rows := []taskRow{}
	for _, s := range c.supervisors {
		for _, t := range s.running {
			if !t.unlisted {
				rows = append(rows, t.row())
			}
		}
	}
	return ok(rows)
}

// completeTasks lists the newest first. As in Druid, only the length of createdTimeInterval counts.
func (c *Cluster) completeTasks(r *http.Request) reply {
	query := r.URL.Query()
	first, last, _ := strings.Cut(query.Get("createdTimeInterval"), "_")
	from, fromErr := time.Parse(time.RFC3339, first)
	to, toErr := time.Parse(time.RFC3339, last)
	limit, limitErr := strconv.Atoi(query.Get("max"))
	if query.Get("state") != "complete" || cmp.Or(fromErr, toErr, limitErr) != nil {
		return reply{http.StatusBadRequest, text("the fake serves only bounded lists of complete tasks")}
	}
	rows := []taskRow{}
	for _, t := range c.tasks {
		if t.outcome != "RUNNING" && c.now().Sub(t.created) <= to.Sub(from) {
			rows = append(rows, t.row())
		}
	}
	slices.SortFunc(rows, func(a, b taskRow) int { return cmp.Compare(b.CreatedTime, a.CreatedTime) })
	return ok(rows[:min(limit, len(rows))])
}

func (t *Task) payloadReply() reply {
	exclusive := []string{}
	if t.exclusive {
		exclusive = slices.Sorted(maps.Keys(t.start))
	}
	start := object{"partitionSequenceNumberMap": t.start, "exclusivePartitions": exclusive}
	return ok(object{"task": t.ID, "payload": object{"id": t.ID, "ioConfig": object{"startSequenceNumbers": start}}})
}

func (t *Task) reportReply() reply {
	if t.report == "" {
		return reply{http.StatusNotFound, text("No task reports were found for this task.")}
	}
	return ok(object{"ingestionStatsAndErrors": object{"taskId": t.ID, "payload": object{"errorMsg": t.report}}})
}
