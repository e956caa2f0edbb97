package storm

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"strings"
	"testing"

	"lag-exporter/collector"
)

func TestAReplyThatIsTooLargeFailsOnlyItsSpout(t *testing.T) {
	t.Parallel()
	for name, node := range map[string][2]string{
		"a body":             {opaque + "/coordinator/currtx", strings.Repeat("1", maxReplySize)},
		"a list of children": {opaque + "/user/" + strings.Repeat("n", maxReplySize), ""},
	} {
		server := serve(t, recorded(t, idle))
		server.Set(node[0], node[1])
		_, spouts := start(t, settings(server), collector.Scope{}, nil)
		answers := round(t, spouts)
		if err := answers["orders-opaque"].err; !errors.Is(err, errTooLarge) || !strings.Contains(err.Error(), opaque) {
			t.Errorf("%s: got %v", name, err)
		}
		first := spouts.zooKeeper.session
		same(t, "the other spout's positions", len(round(t, spouts)["orders-transactional"].positions()), 3)
		same(t, "the session was kept", spouts.zooKeeper.session == first, true)
	}
}

func TestTheLargestReplyIsRead(t *testing.T) {
	t.Parallel()
	const stat = 68
	body := strings.Repeat("x", maxReplySize-replyHead-word-stat)
	_, spouts := start(t, settings(serve(t, map[string]string{"/fits": body, "/over": body + "x"})), collector.Scope{}, nil)
	session, err := spouts.zooKeeper.open(t.Context())
	must(t, err)
	if _, _, err := session.get(t.Context(), "/over"); !errors.Is(err, errTooLarge) {
		t.Errorf("one byte over: %v", err)
	}
	n, _, err := session.get(t.Context(), "/fits")
	must(t, err)
	same(t, "bytes", len(n.body), len(body))
}

func TestLengthsThatLie(t *testing.T) {
	t.Parallel()
	const greeting, children, data = "pppp", "orders-opaque", "lastOffset"
	for name, c := range map[string]struct {
		// The word at that place changes in each frame that holds the text.
		text  string
		at    int
		value uint32
		want  error
	}{
		"a huge greeting":    {greeting, 0, math.MaxUint32, errNotZooKeeper},
		"a short greeting":   {greeting, 0, 3, errNotZooKeeper},
		"no session timeout": {greeting, 2 * word, 0, errNotZooKeeper},
		"a huge password":    {greeting, greetingHead, math.MaxInt32, errNotZooKeeper},
		"a huge reply":       {children, 0, math.MaxUint32, errFarTooLarge},
		"a reply of no head": {children, 0, replyHead - 1, errBadLength},
		"a reply of no body": {children, 0, replyHead, errBadLength},
		"a huge count":       {children, word + replyHead, math.MaxInt32, errBadLength},
		"a count of -1":      {children, word + replyHead, math.MaxUint32, errBadLength},
		"a huge body":        {data, word + replyHead, math.MaxInt32, errBadLength},
	} {
		t.Run(name, func(t *testing.T) {
			server := serve(t, recorded(t, idle))
			server.Garble(func(frame []byte) []byte {
				if bytes.Contains(frame, []byte(c.text)) {
					binary.BigEndian.PutUint32(frame[c.at:], c.value)
				}
				return frame
			})
			_, spouts := start(t, settings(server), collector.Scope{}, nil)
			listing, err := spouts.Discover(t.Context())
			if err == nil {
				_, err = listing.Consumers[0].Targets[0].Read(t.Context())
			}
			if !errors.Is(err, c.want) {
				t.Errorf("got %v, want %v", err, c.want)
			}
		})
	}
}

func FuzzFrames(f *testing.F) {
	greeting := "\x00\x00\x00\x14" + strings.Repeat("\x01", greetingHead-word) + "\x00\x00\x00\x00"
	f.Add([]byte(greeting + "\x00\x00\x00\x14\x00\x00\x00\x01" + strings.Repeat("\x00", replyHead)))
	f.Add([]byte(greeting + "\x01\x00\x00\x01" + strings.Repeat("\x00", replyHead+word)))
	f.Add([]byte("HTTP/1.1 400 Bad Request"))
	f.Fuzz(func(t *testing.T, sent []byte) {
		conn := &checkedConn{in: bufio.NewReader(bytes.NewReader(sent)), refuse: func(error) {}}
		conn.asked.Store(1, opGetData)
		conn.asked.Store(2, opGetChildren2)
		passed, _ := io.ReadAll(conn)
		for len(passed) >= word {
			size := wordAt(passed, 0)
			if size < replyHead || size > maxReplySize {
				t.Fatalf("the library is given a length of %d", size)
			}
			passed = passed[min(word+size, len(passed)):]
		}
	})
}
