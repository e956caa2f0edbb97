package snapshot

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
	"unsafe"
)

const (
	round = 15 * time.Second
	epoch = Instant(1_800_000_000 * time.Second)
)

func (t *Timeline) bytes() int {
	return int(unsafe.Sizeof(*t)) + cap(t.watched)*int(unsafe.Sizeof(point{}))
}

func TestHistoryIsSmallWhileConsumersKeepUp(t *testing.T) {
	for _, behind := range []int64{0, 10, 999} {
		var timeline Timeline
		for i := range int64(10_000) {
			now, end := epoch.Add(time.Duration(i)*round), 1000*(i+1)
			timeline.Observe(now, end)
			timeline.Trim(now, Needs{Position: end - behind, Replay: end - behind})
			if timeline.bytes() >= 100 {
				t.Fatalf("%d behind, round %d: %d bytes", behind, i, timeline.bytes())
			}
		}
	}
}

func TestAWeekOfHistoryIsBoundedAndStillPrecise(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var timeline Timeline
	ends := []int64{0}
	timeline.Observe(epoch, 0)
	now := epoch
	for range 7 * 24 * time.Hour / round {
		now = now.Add(round)
		ends = append(ends, ends[len(ends)-1]+[]int64{0, 0, 0, 1, 100_000}[random.IntN(5)])
		timeline.Observe(now, ends[len(ends)-1])
		timeline.Trim(now, Needs{})
	}
	t.Logf("%d points, %d bytes", len(timeline.watched), timeline.bytes())
	if len(timeline.watched) > 350 {
		t.Errorf("%d points", len(timeline.watched))
	}
	for range 2000 {
		offset := random.Int64N(ends[len(ends)-1])
		i, _ := slices.BinarySearch(ends, offset+1)
		came := epoch.Add(time.Duration(i) * round)
		age := timeline.Date(Question{Offset: offset, Now: now, Slack: round})
		if age.LowerBound || age.Earliest > came || time.Duration(age.Came-came).Abs() > max(round, now.Since(came)/19) {
			t.Fatalf("offset %d came %v ago; got %+v", offset, now.Since(came), age)
		}
	}
}

// Whatever the stamps, a search ends, and never makes a record younger than it was seen to be.
func TestLookupsEndOnDisorderedStamps(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 2))
		spread := []int64{1, 1000, 86_400_000, 1 << 62}[seed%4]
		stamps := make([]int64, 1+random.IntN(300))
		for i := range stamps {
			stamps[i] = int64(epoch/millisecond) - int64(len(stamps)-i)*60_000 + random.Int64N(spread) - spread/2
		}
		end := int64(len(stamps))
		var timeline Timeline
		timeline.Observe(epoch, end)
		q := Question{Offset: random.Int64N(end), Now: epoch.Add(time.Minute), Slack: round, Lookups: true, Compacted: seed%8 > 3}
		for age := timeline.Date(q); ; age = timeline.Date(q) {
			if age.Came > epoch {
				t.Fatalf("seed %d: younger than its first sighting: %+v", seed, age)
			}
			if age.Ask == 0 {
				break
			}
			if q.Step++; q.Step > 64 {
				t.Fatalf("seed %d: still asking: %+v", seed, age)
			}
			if i := slices.IndexFunc(stamps, func(stamp int64) bool { return stamp >= age.Ask }); i >= 0 {
				timeline.Learn(age.Ask, int64(i), stamps[i], end)
			} else {
				timeline.Learn(age.Ask, NoOffset, 0, end)
			}
		}
	}
}

func TestAClockThatStepsBackKeepsHistoryInOrder(t *testing.T) {
	var timeline Timeline
	for i, minutes := range []time.Duration{0, 1, 2, 3, 1, 2} {
		timeline.Observe(epoch.Add(minutes*time.Minute), int64(i))
	}
	if !slices.IsSortedFunc(timeline.watched, func(a, b point) int { return int(a.at - b.at) }) {
		t.Errorf("history is %v", timeline.watched)
	}
}
