package kafka

import (
	"context"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// inSubprocess runs a test in a process of its own, since a crash in C would otherwise take all the tests with it.
// Freed memory is poisoned there, so that a use after free does not go unnoticed.
func inSubprocess(t *testing.T, test func()) {
	const marker = "KAFKA_TEST_IN_SUBPROCESS"
	if os.Getenv(marker) != "" {
		test()
		return
	}
	t.Parallel()
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), marker+"=1", "MALLOC_PERTURB_=165")
	if output, err := child.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%.2000s", err, output)
	}
}

// A plain admin client has a segmentation fault here.
func TestSurvivesNotCoordinator(t *testing.T) {
	inSubprocess(t, func() {
		fake, _, source := startCluster(t)
		commitGroups(t, fake, 1)
		for _, refusal := range []*kerr.Error{kerr.NotCoordinator, kerr.CoordinatorNotAvailable} {
			fault := fake.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetFetch}, Err: refusal})
			awaitGroups(t, source, func(groups map[string]outcome) bool { return fault.Hits() > 0 && allRead(1)(groups) })
		}
	})
}

// With a request timeout as short as the wait, librdkafka aborts when the coordinators turn up after all.
func TestSurvivesACoordinatorFoundAfterTheDeadline(t *testing.T) {
	inSubprocess(t, func() {
		fake, _, source := startCluster(t)
		names := commitGroups(t, fake, 30)
		awaitGroups(t, source, allRead(len(names)))
		// The handle is kept open, as a slower call would keep it.
		h, err := source.usual.lane.acquire(t.Context())
		must(t, err)
		defer source.usual.lane.release(h)
		for broker := range int32(3) {
			fake.Hang(broker)
		}
		for _, name := range names[:10] {
			h.worn.Store(false)
			ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
			if _, err := source.known[name].fetchCommits(ctx, nil); err == nil {
				t.Errorf("%s was read from a hung cluster", name)
			}
			cancel()
		}
		fake.HealAll()
		awaitGroups(t, source, allRead(len(names)))
	})
}

// With few groups, librdkafka's cache would keep sending this one to its old coordinator.
func TestFollowsAMovedCoordinator(t *testing.T) {
	t.Parallel()
	for name, stopped := range map[string]bool{"from a live broker": false, "from a dead broker": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fake, _, source := startCluster(t)
			group := commitGroups(t, fake, 1)[0]
			awaitGroups(t, source, allRead(1))
			before := fake.Fake.CoordinatorFor(group)
			moveCoordinator(fake, group)
			if stopped {
				fake.Stop(before)
			}
			eventually(t, func(ctx context.Context) error {
				_, err := source.known[group].fetchCommits(ctx, nil)
				return err
			})
		})
	}
}

// A broker that has been fenced along with all the others lists none. DescribeCluster aborts on that reply.
func TestSurvivesMetadataWithoutBrokers(t *testing.T) {
	inSubprocess(t, func() {
		fake, c, source := startCluster(t)
		commitGroups(t, fake, 1)
		expectHealth(t, c, "", "")
		var fenced atomic.Bool
		fenced.Store(true)
		fake.Fake.ControlKey(int16(kmsg.Metadata), func(request kmsg.Request) (kmsg.Response, error, bool) {
			fake.Fake.KeepControl()
			reply := request.ResponseKind().(*kmsg.MetadataResponse)
			reply.ControllerID = -1
			for _, topic := range request.(*kmsg.MetadataRequest).Topics {
				reply.Topics = append(reply.Topics, kmsg.MetadataResponseTopic{Topic: topic.Topic, Partitions: []kmsg.MetadataResponseTopicPartition{
					{ErrorCode: kerr.LeaderNotAvailable.Code, Leader: -1, Replicas: []int32{0}},
				}})
			}
			return reply, nil, fenced.Load()
		})
		for _, topics := range [][]string{nil, {"orders"}, nil} {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			if _, err := c.Describe(ctx, topics); err == nil && topics == nil {
				t.Error("a cluster without brokers counts as up")
			}
			readGroups(ctx, source)
			cancel()
		}
		fenced.Store(false)
		expectHealth(t, c, "", "")
		awaitGroups(t, source, allRead(1))
	})
}

// ListOffsets starts its leader look-up on the caller's thread, and frees it there even if librdkafka's own thread has
// meanwhile queued it: for a timeout that is nearly over, or for new metadata while a leader is not known.
func TestSurvivesOffsetCallsThatRaceWithTheirLeaderLookUp(t *testing.T) {
	inSubprocess(t, func() {
		const partitions = 3000
		fake, c, _ := startCluster(t)
		must(t, fake.CreateTopic("wide", partitions))
		describe(t, c, "wide")
		fake.SetLeaderless("wide", 7, true)
		var callers sync.WaitGroup
		for caller := range 8 {
			callers.Go(func() {
				for call := range 60 {
					ctx, cancel := context.WithTimeout(t.Context(), time.Duration(1+call)*500*time.Microsecond)
					offsets(ctx, c, "wide", partitions, int64(caller%2)-1) // By turns the end and a time.
					cancel()
				}
			})
		}
		callers.Wait()
		expectOffsets(t, c, "orders", 0, 0, 0, 0)
	})
}
