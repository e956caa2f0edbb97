package storm

import (
	"bufio"
	"encoding/binary"
	"net"
	"sync"

	"lag-exporter/snapshot"
)

const (
	maxReplySize    = 16 << 20
	maxGreetingSize = 1 << 10
	// maxDropSize is the largest reply that is worth reading past to keep the session.
	maxDropSize = 4 * maxReplySize

	// A greeting has a version, a timeout, a session id and the length of a password. A reply has its request's id, a
	// transaction id and an error code. Before either comes its length, in a word.
	word, greetingHead, replyHead = 4, 20, 16

	opGetData, opGetChildren2 = 4, 12
	// codeNothing is an error of ZooKeeper's clients, which no server sends. It stands for errTooLarge.
	codeNothing = 1<<32 - 117
)

var (
	errTooLarge     = snapshot.Faultf(snapshot.BadReply, "the reply is larger than %d MiB", maxReplySize>>20)
	errFarTooLarge  = snapshot.Faultf(snapshot.BadReply, "a reply far larger than %d MiB ended the session", maxReplySize>>20)
	errNotZooKeeper = snapshot.Faultf(snapshot.BadReply, "its greeting is not that of a plaintext ZooKeeper")
	errBadLength    = snapshot.Faultf(snapshot.BadReply, "a reply is shorter than what it says it holds")
)

// checkedConn checks the lengths in each frame before the library sees it. The library allocates whatever a length says
// ("HTTP" is 1.2 GB), and panics on a short frame in a goroutine of its own, which would end the process.
type checkedConn struct {
	net.Conn
	in *bufio.Reader
	// refuse is told why the connection is of no more use.
	refuse func(error)
	// asked has the operation of each request that awaits its reply, by id.
	asked sync.Map

	greeted bool
	// pass counts the bytes of this frame that the library is still to get, and drop those that are then thrown away.
	pass, drop int
}

func newCheckedConn(socket net.Conn, refuse func(error)) *checkedConn {
	return &checkedConn{Conn: socket, in: bufio.NewReader(socket), refuse: refuse}
}

func wordAt(frame []byte, at int) int { return int(binary.BigEndian.Uint32(frame[at:])) }

// Write is given one whole request at a time: its length, id and operation, then the rest.
func (c *checkedConn) Write(request []byte) (int, error) {
	c.asked.Store(wordAt(request, word), wordAt(request, 2*word))
	return c.Conn.Write(request)
}

func (c *checkedConn) Read(into []byte) (int, error) {
	if c.pass == 0 {
		if err := c.nextFrame(); err != nil {
			return 0, err
		}
	}
	n, err := c.in.Read(into[:min(len(into), c.pass)])
	c.pass -= n
	return n, err
}

func (c *checkedConn) nextFrame() error {
	if _, err := c.in.Discard(c.drop); err != nil {
		return err
	}
	head, err := c.in.Peek(word)
	if err != nil {
		return err
	}
	size := wordAt(head, 0)
	if c.pass, c.drop = word+size, 0; c.greeted {
		return c.checkReply(size)
	}
	c.greeted = true
	return c.checkGreeting(size)
}

func (c *checkedConn) fail(cause error) error {
	c.refuse(cause)
	return cause
}

func (c *checkedConn) checkGreeting(size int) error {
	if size < greetingHead || size > maxGreetingSize {
		return c.fail(errNotZooKeeper)
	}
	head, err := c.in.Peek(word + greetingHead)
	if err != nil {
		return err
	}
	if timeout, password := int32(wordAt(head, 2*word)), wordAt(head, greetingHead); timeout <= 0 || password > size-greetingHead {
		return c.fail(errNotZooKeeper)
	}
	return nil
}

func (c *checkedConn) checkReply(size int) error {
	if size < replyHead {
		return c.fail(errBadLength)
	} else if size > maxDropSize {
		return c.fail(errFarTooLarge)
	}
	head, err := c.in.Peek(word + min(size, replyHead+word))
	if err != nil {
		return err
	}
	op, _ := c.asked.LoadAndDelete(wordAt(head, word))
	if size > maxReplySize {
		// The frame is cut down to an error where it lies in the buffer, so that the requests of other spouts go on.
		binary.BigEndian.PutUint32(head, replyHead)
		binary.BigEndian.PutUint32(head[replyHead:], codeNothing)
		c.pass, c.drop = word+replyHead, size-replyHead
		return nil
	}
	if failed := wordAt(head, replyHead) != 0; failed || op != opGetData && op != opGetChildren2 {
		return nil
	}
	room := size - replyHead - word
	if room < 0 {
		return c.fail(errBadLength)
	}
	// A node with no data has the length -1, and each child's name takes at least a word.
	if count := wordAt(head, word+replyHead); op == opGetData && int(int32(count)) > room || op == opGetChildren2 && count > room/word {
		return c.fail(errBadLength)
	}
	return nil
}
