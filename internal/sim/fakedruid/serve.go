package fakedruid

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
)

type object = map[string]any

// reply is a status code and a body: text, a page, or anything else as JSON.
type reply struct {
	code int
	body any
}

type (
	text string
	page string
)

func ok(body any) reply { return reply{http.StatusOK, body} }

func (r reply) write(w http.ResponseWriter) {
	contentType, body := "application/json", []byte(nil)
	switch value := r.body.(type) {
	case text:
		contentType, body = "text/plain", []byte(value)
	case page:
		contentType = "text/html;charset=iso-8859-1"
		body = fmt.Appendf(nil, "<html>\n<head>\n<title>Error %d %s</title>\n</head>\n<body></body>\n</html>\n", r.code, value)
	default:
		var err error
		if body, err = json.Marshal(value); err != nil {
			panic(err) // Only a script's own Properties can fail.
		}
	}
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(r.code)
	w.Write(body) //nolint:errcheck // The caller has gone.
}

// route answers with f, which holds the cluster's lock.
func (c *Cluster) route(f func(*http.Request) reply) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var answer reply
		c.locked(func() { answer = f(r) })
		answer.write(w)
	}
}

// serve counts, intercepts and authenticates a request before it is routed.
func (c *Cluster) serve(routes *http.ServeMux) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, pattern := routes.Handler(r)
		name, password, given := r.BasicAuth()
		c.mu.Lock()
		c.requests[cmp.Or(pattern, r.Method+" "+r.URL.Path)]++
		intercept, open := c.intercept, len(c.users) == 0
		user, known := c.users[name]
		c.mu.Unlock()
		w.Header().Set("Date", c.now().UTC().Format(http.TimeFormat))
		switch {
		case intercept != nil && intercept(w, r):
		case !open && !given:
			refusal := object{"error": "Unauthorized request", "errorMessage": nil, "errorClass": nil, "host": "localhost"}
			reply{http.StatusUnauthorized, refusal}.write(w)
		case !open && (!known || user.Password != password):
			reply{http.StatusUnauthorized, page("User authentication failed.")}.write(w)
		case pattern == "":
			reply{http.StatusNotFound, page("Not Found")}.write(w)
		default:
			routes.ServeHTTP(w, r)
		}
	}
}

// overlord serves as the Overlord or Router whose address self will hold.
func (c *Cluster) overlord(self *string) http.HandlerFunc {
	lead := c.serve(c.overlordRoutes())
	return func(w http.ResponseWriter, r *http.Request) {
		c.mu.Lock()
		leader, down, leaderDown := c.leader, c.down[*self], c.down[c.leader]
		c.mu.Unlock()
		router := self == &c.RouterURL
		switch {
		case down:
			hangUp()
		case leader == "" || router && leaderDown:
			reply{http.StatusServiceUnavailable, page("Service Unavailable")}.write(w)
		case router || leader == *self:
			lead(w, r)
		default:
			w.Header().Set("Location", leader+r.URL.RequestURI())
			w.WriteHeader(http.StatusTemporaryRedirect)
		}
	}
}

func (c *Cluster) chatRoutes() *http.ServeMux {
	routes := http.NewServeMux()
	for path, body := range map[string]func(*Task) any{
		"status":      func(t *Task) any { return t.status },
		"offsets/end": func(t *Task) any { return t.endOffsets() },
		"offsets/current": func(t *Task) any {
			if t.advance(); t.status == "STARTING" {
				return positions{}
			}
			return t.current
		},
		"checkpoints": func(t *Task) any {
			held := map[int]positions{}
			for i, start := range t.sequences {
				held[t.firstSequence+i] = start
			}
			return held
		},
	} {
		answer := c.route(func(r *http.Request) reply { return c.chat(r, body) })
		routes.HandleFunc("GET /druid/worker/v1/chat/{id}/"+path, func(w http.ResponseWriter, r *http.Request) {
			c.holdBack(r)
			answer(w, r)
		})
	}
	return routes
}

func (c *Cluster) chat(r *http.Request, body func(*Task) any) reply {
	id := r.PathValue("id")
	if header := r.Header.Get("X-Druid-Task-Id"); header != "" {
		if named, err := url.QueryUnescape(header); err != nil || named != id || strings.Contains(header, "+") {
			return reply{http.StatusBadRequest, object{"error": fmt.Sprintf("Requested taskId[%s] doesn't match with taskId[%s]", header, id)}}
		}
	}
	t := c.tasks[id]
	if t == nil || t.outcome != "RUNNING" || t.status == "NOT_STARTED" {
		return reply{http.StatusServiceUnavailable, object{"error": fmt.Sprintf("Can't find chatHandler for handler[%s]", id)}}
	}
	return ok(body(t))
}

// holdBack plays a task that is slow, frozen or out of reach.
func (c *Cluster) holdBack(r *http.Request) {
	var t Task
	c.locked(func() {
		if asked := c.tasks[r.PathValue("id")]; asked != nil {
			t = *asked
		}
	})
	if t.unreachable {
		hangUp()
	}
	if t.thawed != nil {
		await(r, t.thawed)
	}
	if t.delay > 0 {
		await(r, time.After(t.delay))
	}
}

func await[T any](r *http.Request, event <-chan T) {
	select {
	case <-event:
	case <-r.Context().Done():
		hangUp()
	}
}
