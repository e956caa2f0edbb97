package fakekafka

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// broker is the listener that kfake serves, with the faults of a network and a process in front of it.
type broker struct {
	net.Listener
	cluster  *Cluster
	accepted chan net.Conn
	closed   chan struct{}

	mu        sync.Mutex
	changed   *sync.Cond
	condition condition
	conns     map[*conn]bool
}

type condition struct {
	hung, stopped bool
	delay         time.Duration
}

func (c *Cluster) listen(network, address string, secure *tls.Config) (net.Listener, error) {
	listener, err := net.Listen(network, address)
	if err != nil {
		return nil, err
	}
	b := &broker{Listener: listener, cluster: c, accepted: make(chan net.Conn), closed: make(chan struct{}), conns: map[*conn]bool{}}
	b.changed = sync.NewCond(&b.mu)
	c.brokers = append(c.brokers, b)
	go b.admit(secure)
	return b, nil
}

func (b *broker) admit(secure *tls.Config) {
	defer close(b.closed)
	for {
		socket, err := b.Listener.Accept()
		if err != nil {
			return
		}
		client := &conn{Conn: socket, socket: socket, broker: b}
		if secure != nil {
			client.Conn = tls.Server(socket, secure)
		}
		b.mu.Lock()
		stopped := b.condition.stopped
		if !stopped {
			b.conns[client] = true
		}
		b.mu.Unlock()
		if stopped {
			socket.Close()
			continue
		}
		b.accepted <- client
	}
}

func (b *broker) Accept() (net.Conn, error) {
	select {
	case client := <-b.accepted:
		return client, nil
	case <-b.closed:
		return nil, net.ErrClosed
	}
}

func (b *broker) set(to condition) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.condition = to
	if to.stopped {
		for client := range b.conns {
			client.socket.Close()
		}
	}
	b.changed.Broadcast()
}

// awake waits out a hang.
func (b *broker) awake() condition {
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.condition.hung {
		b.changed.Wait()
	}
	return b.condition
}

// conn is a client's connection. It reads whole requests, to count them.
type conn struct {
	net.Conn
	socket net.Conn
	broker *broker
	unread bytes.Buffer
	// metadataVersions maps the correlation id of each unanswered Metadata request to its version.
	metadataVersions sync.Map
	// refusal is the reply to the login under way, should kfake drop the connection.
	refusal atomic.Pointer[[]byte]
}

const maxRequestSize = 100 << 20

func (c *conn) Read(into []byte) (int, error) {
	if c.unread.Len() == 0 {
		if err := c.readRequest(); err != nil {
			return 0, err
		}
	}
	return c.unread.Read(into)
}

func (c *conn) readRequest() error {
	if _, err := io.CopyN(&c.unread, c.Conn, 4); err != nil {
		return err
	}
	size := binary.BigEndian.Uint32(c.unread.Bytes())
	if size < 8 || size > maxRequestSize {
		return errors.New("not a Kafka request")
	}
	if _, err := io.CopyN(&c.unread, c.Conn, int64(size)); err != nil {
		return err
	}
	header := c.unread.Bytes()[4:]
	key := kmsg.Key(binary.BigEndian.Uint16(header))
	version, correlation := int16(binary.BigEndian.Uint16(header[2:])), binary.BigEndian.Uint32(header[4:])
	switch key {
	case kmsg.Metadata:
		c.metadataVersions.Store(correlation, version)
	case kmsg.SASLAuthenticate:
		c.refusal.Store(new(refusal(version, correlation)))
	}
	cluster := c.broker.cluster
	cluster.mu.Lock()
	cluster.requests[key]++
	cluster.mu.Unlock()
	c.broker.awake()
	return nil
}

// Write is given one whole reply at a time.
func (c *conn) Write(reply []byte) (int, error) {
	time.Sleep(c.broker.awake().delay)
	c.refusal.Store(nil)
	out := reply
	if version, ok := c.metadataVersions.LoadAndDelete(binary.BigEndian.Uint32(reply[4:])); ok {
		headerSize := 8
		if (&kmsg.MetadataResponse{Version: version.(int16)}).IsFlexible() {
			headerSize++
		}
		body, err := c.broker.cluster.hideLeaders(reply[headerSize:], version.(int16))
		if err != nil {
			return 0, err
		}
		out = slices.Concat(reply[:headerSize], body)
		binary.BigEndian.PutUint32(out, uint32(len(out)-4))
	}
	_, err := c.Conn.Write(out)
	return len(reply), err
}

// refusal is what Kafka says to a wrong password before it drops the connection. kfake says nothing.
func refusal(version int16, correlation uint32) []byte {
	reply := kmsg.SASLAuthenticateResponse{
		Version: version, ErrorCode: kerr.SaslAuthenticationFailed.Code, ErrorMessage: new("Authentication failed: Invalid username or password"),
	}
	frame := binary.BigEndian.AppendUint32(make([]byte, 4), correlation)
	if reply.IsFlexible() {
		frame = append(frame, 0)
	}
	frame = reply.AppendTo(frame)
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
	return frame
}

func (c *conn) Close() error {
	if frame := c.refusal.Swap(nil); frame != nil {
		_, _ = c.Conn.Write(*frame) // The client may have gone first.
	}
	c.broker.mu.Lock()
	delete(c.broker.conns, c)
	c.broker.mu.Unlock()
	return c.socket.Close()
}
