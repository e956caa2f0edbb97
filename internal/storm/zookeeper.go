package storm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"time"

	"github.com/go-zookeeper/zk"
	"golang.org/x/sync/singleflight"

	"lag-exporter/internal/config"
	"lag-exporter/snapshot"
)

const (
	// connectTimeout is for one server, so that a hung one leaves time for the next.
	connectTimeout = 3 * time.Second
	// sessionTimeout also ends a connection that has been silent for two thirds of it.
	sessionTimeout = 9 * time.Second
)

var errNoAnswer = snapshot.Faultf(snapshot.Timeout, "no answer in time")

// zooKeeper reads nodes, and has no way to write one.
//
// A session ends with its connection. The library would reconnect, but to addresses that it resolved once, with over a
// minute's patience for a hung server, and never to an ensemble that was rebuilt with lower transaction ids.
type zooKeeper struct {
	cfg                            config.Storm
	connectTimeout, sessionTimeout time.Duration
	lifetime                       context.Context
	close                          context.CancelFunc
	connecting                     singleflight.Group
	// session and nextServer are used only under connecting.
	session    *session
	nextServer int
}

// session is one connection, on which ZooKeeper never shows an older state after a newer one.
type session struct {
	conn     *zk.Conn
	password string
	lifetime context.Context
	// end takes a fault as its cause, or nil.
	end context.CancelCauseFunc
}

func newZooKeeper(cfg config.Storm) *zooKeeper {
	z := &zooKeeper{cfg: cfg, connectTimeout: connectTimeout, sessionTimeout: sessionTimeout}
	z.lifetime, z.close = context.WithCancel(context.Background())
	return z
}

// open returns the live session, or connects. Callers share one attempt, which outlives their contexts.
func (z *zooKeeper) open(ctx context.Context) (*session, error) {
	select {
	case result := <-z.connecting.DoChan("", func() (any, error) { return z.connect() }):
		return result.Val.(*session), result.Err
	case <-ctx.Done():
		return nil, snapshot.Faultf(snapshot.Timeout, "no ZooKeeper server answered in time")
	}
}

func (z *zooKeeper) connect() (*session, error) {
	if z.session != nil && z.session.lifetime.Err() == nil {
		return z.session, nil
	}
	password, err := z.password()
	if err != nil {
		return nil, err
	}
	for range z.cfg.Zookeeper {
		server := z.cfg.Zookeeper[z.nextServer]
		z.nextServer = (z.nextServer + 1) % len(z.cfg.Zookeeper)
		if z.session, err = z.dial(server, password); err == nil {
			return z.session, nil
		}
		err = snapshot.Faultf(snapshot.ReasonOf(err), "ZooKeeper at %s: %w", server, err)
	}
	return nil, err
}

func (z *zooKeeper) password() (string, error) {
	password, err := z.cfg.ZookeeperPassword.Or(z.cfg.ZookeeperPasswordFile)
	if err != nil {
		return "", snapshot.Faultf(snapshot.Authentication, "LAG_STORM_ZOOKEEPER_PASSWORD_FILE: %w", err)
	}
	return password, nil
}

func (z *zooKeeper) dial(server, password string) (*session, error) {
	ctx, cancel := context.WithTimeout(z.lifetime, z.connectTimeout)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", server)
	if err != nil {
		return nil, err
	}
	s := &session{password: password}
	s.lifetime, s.end = context.WithCancelCause(z.lifetime)
	s.conn, _, err = zk.Connect([]string{socket.RemoteAddr().String()}, z.sessionTimeout,
		zk.WithDialer(func(string, string, time.Duration) (net.Conn, error) {
			return newCheckedConn(socket, s.end), s.lifetime.Err()
		}),
		zk.WithEventCallback(func(event zk.Event) {
			if event.State == zk.StateDisconnected {
				s.end(nil)
			}
		}),
		zk.WithLogger(log.New(io.Discard, "", 0)), zk.WithMaxConnBufferSize(64<<10))
	if err != nil {
		s.end(nil)
		return nil, errors.Join(err, socket.Close())
	}
	context.AfterFunc(s.lifetime, func() {
		s.conn.Close()
		_ = socket.Close() // Wakes a handshake that hangs.
	})
	// The library connects in the background, so only an answer shows that it has.
	_, err = call(ctx, s, func() (bool, error) {
		if z.cfg.ZookeeperUsername != "" {
			return true, s.conn.AddAuth("digest", []byte(z.cfg.ZookeeperUsername+":"+password))
		}
		_, _, err := s.conn.Exists("/")
		return true, err
	})
	if err != nil && snapshot.ReasonOf(err) != snapshot.Authorization {
		s.end(nil)
		return nil, err
	}
	return s, nil
}

// renewIfRotated ends a session that was refused a node, if the password has changed since it began.
func (z *zooKeeper) renewIfRotated(s *session, err error) {
	if snapshot.ReasonOf(err) != snapshot.Authorization {
		return
	}
	if password, err := z.password(); err == nil && password != s.password {
		s.end(nil)
	}
}

// children lists a node. One that does not exist has none, and exists is then false.
func (s *session) children(ctx context.Context, path string) (names []string, exists bool, err error) {
	names, err = call(ctx, s, func() ([]string, error) {
		names, _, err := s.conn.Children(path)
		return names, err
	})
	exists, err = found(path, err)
	return names, exists, err
}

// node is a body, and the id of the transaction that last wrote it.
type node struct {
	body    []byte
	written int64
}

func (s *session) get(ctx context.Context, path string) (n node, exists bool, err error) {
	n, err = call(ctx, s, func() (node, error) {
		body, stat, err := s.conn.Get(path)
		if err != nil {
			return node{}, err
		}
		return node{body, stat.Mzxid}, nil
	})
	exists, err = found(path, err)
	return n, exists, err
}

func found(path string, err error) (bool, error) {
	if err == nil || errors.Is(err, zk.ErrNoNode) {
		return err == nil, nil
	}
	return false, fmt.Errorf("read %q from ZooKeeper: %w", path, err)
}

// call bounds a request, which the library does not, and classes its error.
func call[T any](ctx context.Context, s *session, request func() (T, error)) (none T, err error) {
	type reply struct {
		value T
		err   error
	}
	replies := make(chan reply, 1)
	if ctx.Err() == nil {
		go func() {
			value, err := request()
			replies <- reply{value, err}
		}()
	}
	select {
	case <-ctx.Done():
		return none, errNoAnswer
	case r := <-replies:
		switch {
		case r.err == nil, errors.Is(r.err, zk.ErrNoNode):
			return r.value, r.err
		case errors.Is(r.err, zk.ErrNothing):
			return none, errTooLarge
		case errors.Is(r.err, zk.ErrNoAuth):
			return none, snapshot.Faultf(snapshot.Authorization, "its ACL forbids that; a wrong LAG_STORM_ZOOKEEPER_PASSWORD looks the same")
		case errors.Is(r.err, zk.ErrAuthFailed):
			return none, snapshot.Faultf(snapshot.Authentication, "the server refused digest authentication")
		case s.lifetime.Err() == nil:
			return none, r.err
		}
	case <-s.lifetime.Done():
	}
	if fault, ok := errors.AsType[*snapshot.Fault](context.Cause(s.lifetime)); ok {
		return none, fault
	}
	return none, snapshot.Faultf(snapshot.Unreachable, "the connection ended: the server is down or silent, has no quorum, or is not a plaintext ZooKeeper")
}
