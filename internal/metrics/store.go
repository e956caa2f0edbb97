package metrics

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"

	"lag-exporter/internal/config"
	"lag-exporter/snapshot"
)

// Store holds the latest snapshot with its encoding, and serves /metrics from them.
type Store struct {
	stored, live []Metric
	runtime      prometheus.Gatherer
	// idle holds an encoder or two between uses. A sync.Pool would lose them to the collections between two scrapes.
	idle   chan *encoder
	latest atomic.Pointer[published]
}

// published is a snapshot and the start of a gzip member that holds its metrics. A scrape adds the live ones and closes
// the member: curl and zlib would drop a second member.
type published struct {
	snapshot *snapshot.Snapshot
	head     []byte
	sum      checksum
}

// checksum is the running trailer of a gzip member.
type checksum struct{ crc, size uint32 }

func (c *checksum) Write(p []byte) (int, error) {
	c.crc = crc32.Update(c.crc, crc32.IEEETable, p)
	c.size += uint32(len(p))
	return len(p), nil
}

const gzipHeader = "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"

type encoder struct {
	series
	deflate *flate.Writer
}

func (s *Store) borrow() *encoder {
	select {
	case e := <-s.idle:
		return e
	default:
		deflate, _ := flate.NewWriter(nil, flate.BestSpeed) // It fails only for a bad level.
		return &encoder{deflate: deflate}
	}
}

func (s *Store) giveBack(e *encoder) {
	// Its writers would keep an old snapshot alive.
	e.out = nil
	e.deflate.Reset(nil)
	select {
	case s.idle <- e:
	default:
	}
}

// NewStore serves first until Publish is called. The metrics of runtime are gathered with each snapshot, as that takes
// longer than all the rest of a small scrape.
func NewStore(first *snapshot.Snapshot, detail config.Detail, build Build, runtime prometheus.Gatherer) (*Store, error) {
	s := &Store{runtime: runtime, idle: make(chan *encoder, 2)}
	levels := []config.Detail{config.DetailTopic, config.DetailLag, config.DetailPartition, config.DetailOffsets}
	for _, m := range Table(build) {
		switch {
		case slices.Index(levels, m.Detail) > slices.Index(levels, detail):
		case m.Live:
			s.live = append(s.live, m)
		default:
			s.stored = append(s.stored, m)
		}
	}
	return s, s.Publish(first)
}

// Snapshot returns the latest snapshot.
func (s *Store) Snapshot() *snapshot.Snapshot { return s.latest.Load().snapshot }

// Publish encodes a snapshot once, and makes it the latest.
func (s *Store) Publish(snap *snapshot.Snapshot) error {
	e := s.borrow()
	defer s.giveBack(e)
	var head bytes.Buffer
	if last := s.latest.Load(); last != nil {
		head.Grow(len(last.head) + len(last.head)/16)
	}
	head.WriteString(gzipHeader)
	next := &published{snapshot: snap}
	e.deflate.Reset(&head)
	out := io.MultiWriter(e.deflate, &next.sum)
	if err := e.encode(out, s.stored, snap, snap.At); err != nil {
		return err
	}
	// Gather returns what it could get beside its error, and lag must not be lost to a failing process collector.
	families, _ := s.runtime.Gather()
	for _, family := range families {
		if _, err := expfmt.MetricFamilyToText(out, family); err != nil {
			return err
		}
	}
	if err := e.deflate.Flush(); err != nil {
		return err
	}
	next.head = head.Bytes()
	s.latest.Store(next)
	return nil
}

// tail encodes the live metrics and ends the member.
func (s *Store) tail(from *published) ([]byte, error) {
	e := s.borrow()
	defer s.giveBack(e)
	var tail bytes.Buffer
	e.deflate.Reset(&tail)
	sum := from.sum
	if err := e.encode(io.MultiWriter(e.deflate, &sum), s.live, from.snapshot, time.Now()); err != nil {
		return nil, err
	}
	if err := e.deflate.Close(); err != nil {
		return nil, err
	}
	return binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(tail.Bytes(), sum.crc), sum.size), nil
}

// acceptsGzip matches an Accept-Encoding that lists gzip with a weight above 0.
var acceptsGzip = regexp.MustCompile(`(?i)(^|,)\s*gzip\s*(;\s*q=[0.]*[1-9][^,]*)?(,|$)`)

// ServeHTTP answers a scrape, in the text format whatever was asked for; every scraper takes it.
func (s *Store) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	latest := s.latest.Load()
	tail, err := s.tail(latest)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", string(expfmt.NewFormat(expfmt.TypeTextPlain)))
	w.Header().Set("Vary", "Accept-Encoding")
	// Below, an error can only be a scraper that has gone.
	if acceptsGzip.MatchString(r.Header.Get("Accept-Encoding")) {
		w.Header().Set("Content-Encoding", "gzip")
		w.Header().Set("Content-Length", strconv.Itoa(len(latest.head)+len(tail)))
		_, _ = w.Write(latest.head)
		_, _ = w.Write(tail)
	} else if plain, err := gzip.NewReader(io.MultiReader(bytes.NewReader(latest.head), bytes.NewReader(tail))); err == nil {
		_, _ = io.Copy(w, plain)
	}
}
