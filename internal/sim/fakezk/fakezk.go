// Package fakezk is a ZooKeeper server that answers reads from a map, with scripted faults.
package fakezk

import (
	"encoding/binary"
	"io"
	"maps"
	"net"
	"path"
	"strings"
	"sync"
)

// Operations and error codes of ZooKeeper's protocol.
const (
	opExists, opGetData, opPing, opGetChildren2, opAuth, opClose = 3, 4, 11, 12, 100, -11

	codeUnimplemented, codeNoNode, codeNoAuth = -6, -101, -102
)

// Server listens on loopback.
type Server struct {
	Address string

	listener net.Listener
	serving  sync.WaitGroup

	mu          sync.Mutex
	nodes       map[string]node
	zxid        uint64
	digests     map[string]string
	conns       map[net.Conn]bool
	fault       Fault
	before      func(path string)
	garble      func(frame []byte) []byte
	unsupported int
}

type node struct {
	body    string
	written uint64
}

// Fault is how the server treats its clients.
type Fault int

// The faults.
const (
	Healthy Fault = iota
	// Down closes every connection, as a server without a quorum does.
	Down
	// Hung takes connections and requests, and answers none.
	Hung
)

// Start serves nodes, given as bodies by path.
func Start(nodes map[string]string) (*Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &Server{
		Address: listener.Addr().String(), listener: listener,
		nodes: map[string]node{"/": {}}, digests: map[string]string{}, conns: map[net.Conn]bool{},
	}
	for path, body := range nodes {
		s.Set(path, body)
	}
	s.serving.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			s.serving.Go(func() { s.serve(conn) })
		}
	})
	return s, nil
}

// Close stops the server.
func (s *Server) Close() {
	_ = s.listener.Close()
	s.SetFault(Down)
	s.serving.Wait()
}

func (s *Server) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

// Set writes a node, and any missing parents.
func (s *Server) Set(nodePath, body string) {
	s.locked(func() {
		s.zxid++
		s.nodes[nodePath] = node{body, s.zxid}
		for parent := path.Dir(nodePath); parent != "/"; parent = path.Dir(parent) {
			if _, exists := s.nodes[parent]; !exists {
				s.nodes[parent] = node{}
			}
		}
	})
}

// Delete removes a node and all below it.
func (s *Server) Delete(root string) {
	s.locked(func() { maps.DeleteFunc(s.nodes, func(path string, _ node) bool { return within(path, root) }) })
}

// Protect limits a node and all below it to one "user:password".
func (s *Server) Protect(root, digest string) { s.locked(func() { s.digests[root] = digest }) }

// Before sets a function that runs before each read is answered. It may change the nodes.
func (s *Server) Before(do func(path string)) { s.locked(func() { s.before = do }) }

// Garble sets a function that gives what to send in the place of each reply, the greeting too. A frame starts with its length.
func (s *Server) Garble(change func(frame []byte) []byte) { s.locked(func() { s.garble = change }) }

// SetFault applies to open connections and new ones.
func (s *Server) SetFault(fault Fault) {
	s.locked(func() {
		if s.fault = fault; fault == Down {
			for conn := range s.conns {
				_ = conn.Close()
			}
		}
	})
}

// Connections is the number that are open.
func (s *Server) Connections() (open int) {
	s.locked(func() { open = len(s.conns) })
	return open
}

// Unsupported counts the requests that were not reads, such as writes.
func (s *Server) Unsupported() (count int) {
	s.locked(func() { count = s.unsupported })
	return count
}

func within(path, root string) bool { return path == root || strings.HasPrefix(path, root+"/") }

var order = binary.BigEndian

func (s *Server) serve(conn net.Conn) {
	var fault Fault
	s.locked(func() { s.conns[conn], fault = true, s.fault })
	defer s.locked(func() { delete(s.conns, conn) })
	defer conn.Close()
	var digest string
	for greeted := false; fault != Down; greeted = true {
		var size uint32
		if binary.Read(conn, order, &size) != nil {
			return
		}
		request := make([]byte, size)
		if _, err := io.ReadFull(conn, request); err != nil {
			return
		}
		if s.locked(func() { fault = s.fault }); fault != Healthy {
			continue
		}
		var reply []byte
		if greeted {
			reply = s.answer(request, &digest)
		} else {
			// The protocol's version, the timeout that was asked for, a session id and its password.
			reply = appendText(order.AppendUint64(append(make([]byte, 4), request[12:16]...), 1), strings.Repeat("p", 16))
		}
		frame := appendText(nil, string(reply))
		s.locked(func() {
			if s.garble != nil {
				frame = s.garble(frame)
			}
		})
		if _, err := conn.Write(frame); err != nil {
			return
		}
	}
}

func (s *Server) answer(request []byte, digest *string) []byte {
	var code int32
	var body []byte
	switch op, arguments := int32(order.Uint32(request[4:])), request[8:]; op {
	case opPing, opClose:
	case opAuth:
		_, rest := cutText(arguments[4:])
		*digest, _ = cutText(rest) // A real server takes any digest, too.
	case opExists, opGetData, opGetChildren2:
		path, _ := cutText(arguments)
		var before func(string)
		if s.locked(func() { before = s.before }); before != nil {
			before(path)
		}
		s.locked(func() { body, code = s.read(op, path, *digest) })
	default:
		s.locked(func() { s.unsupported++ })
		code = codeUnimplemented
	}
	return append(order.AppendUint32(order.AppendUint64(request[:4:4], 1), uint32(code)), body...)
}

func (s *Server) read(op int32, nodePath, digest string) (body []byte, code int32) {
	n, exists := s.nodes[nodePath]
	if !exists {
		return nil, codeNoNode
	}
	for root, needed := range s.digests {
		if within(nodePath, root) && digest != needed {
			return nil, codeNoAuth
		}
	}
	switch op {
	case opGetData:
		body = appendText(nil, n.body)
	case opGetChildren2:
		body = make([]byte, 4)
		for child := range s.nodes {
			if child != "/" && path.Dir(child) == nodePath {
				body = appendText(body, path.Base(child))
				order.PutUint32(body, order.Uint32(body)+1)
			}
		}
	}
	stat := make([]byte, 68)
	order.PutUint64(stat[8:], n.written)
	return append(body, stat...), 0
}

func appendText(to []byte, text string) []byte {
	return append(order.AppendUint32(to, uint32(len(text))), text...)
}

func cutText(from []byte) (text string, rest []byte) {
	end := 4 + order.Uint32(from)
	return string(from[4:end]), from[end:]
}
