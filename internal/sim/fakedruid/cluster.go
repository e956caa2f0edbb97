// Package fakedruid is a scripted Druid on loopback. Its replies have the shapes of those in ../recorded/druid.
// Nothing happens by itself: the caller starts, moves and ends every task. All methods are safe for concurrent use.
package fakedruid

import (
	"crypto/tls"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"sync"
	"time"
)

// Options describe a cluster. The zero value is a plain one that asks for no credentials.
type Options struct {
	// TLS, if set, is served by every process.
	TLS *tls.Config
	// PlainTasks leaves the tasks without TLS even so.
	PlainTasks bool
	// Users turn basic auth on.
	Users map[string]User
	// ClockSkew is added to every time that Druid reports.
	ClockSkew time.Duration
}

// User is an account. A ReadOnly one is given an empty supervisor list.
type User struct {
	Password string
	ReadOnly bool
}

// Cluster is two Overlords, a Router, and one port that serves every task, as an Indexer does.
type Cluster struct {
	// URL is the Overlord that leads at first, and StandbyURL the other.
	URL, StandbyURL, RouterURL string

	options  Options
	servers  []*http.Server
	taskPort int

	mu          sync.Mutex
	leader      string
	down        map[string]bool
	users       map[string]User
	intercept   func(http.ResponseWriter, *http.Request) bool
	requests    map[string]int
	supervisors map[string]*Supervisor
	tasks       map[string]*Task
	serial      int
}

// Start listens on free loopback ports.
func Start(options Options) (*Cluster, error) {
	c := &Cluster{
		options: options, users: maps.Clone(options.Users), down: map[string]bool{}, requests: map[string]int{},
		supervisors: map[string]*Supervisor{}, tasks: map[string]*Task{},
	}
	taskTLS := options.TLS
	if options.PlainTasks {
		taskTLS = nil
	}
	var err error
	listen := func(config *tls.Config, handler http.Handler) (url string, port int) {
		if err == nil {
			url, port, err = c.listen(config, handler)
		}
		return url, port
	}
	c.URL, _ = listen(options.TLS, c.overlord(&c.URL))
	c.StandbyURL, _ = listen(options.TLS, c.overlord(&c.StandbyURL))
	c.RouterURL, _ = listen(options.TLS, c.overlord(&c.RouterURL))
	_, c.taskPort = listen(taskTLS, c.serve(c.chatRoutes()))
	if err != nil {
		c.Close()
		return nil, err
	}
	c.SetLeader(c.URL)
	return c, nil
}

func (c *Cluster) listen(config *tls.Config, handler http.Handler) (url string, port int, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", 0, err
	}
	url, port = "http://"+listener.Addr().String(), listener.Addr().(*net.TCPAddr).Port
	if config != nil {
		url, listener = "https://"+listener.Addr().String(), tls.NewListener(listener, config)
	}
	server := &http.Server{Handler: handler, ErrorLog: log.New(io.Discard, "", 0)}
	c.servers = append(c.servers, server)
	go server.Serve(listener) //nolint:errcheck // It ends when the server is closed.
	return url, port, nil
}

// hangUp drops the connection. A dead process keeps its port this way, so that no other test can be given it.
func hangUp() { panic(http.ErrAbortHandler) }

// Close stops every server.
func (c *Cluster) Close() {
	for _, server := range c.servers {
		server.Close()
	}
}

func (c *Cluster) locked(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
}

func (c *Cluster) now() time.Time { return time.Now().Add(c.options.ClockSkew) }

// SetLeader makes the Overlord at url lead; the other redirects to it, even while it is down. With "" both answer 503.
func (c *Cluster) SetLeader(url string) { c.locked(func() { c.leader = url }) }

// SetDown makes the Overlord or Router at url hang up on every caller, or serve again. Tasks go on answering.
func (c *Cluster) SetDown(url string, down bool) { c.locked(func() { c.down[url] = down }) }

// SetUser adds an account or changes its password.
func (c *Cluster) SetUser(name string, user User) { c.locked(func() { c.users[name] = user }) }

// Intercept shows f every request before it is served; f returns true if it has answered. It may block. Nil ends it.
func (c *Cluster) Intercept(f func(http.ResponseWriter, *http.Request) bool) {
	c.locked(func() { c.intercept = f })
}

// Requests counts what has been served, by route, such as "GET /druid/indexer/v1/supervisor/{id}/status".
// A request that fits no route is counted under its method and path.
func (c *Cluster) Requests() map[string]int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.requests)
}
