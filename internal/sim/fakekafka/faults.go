package fakekafka

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Hang freezes a broker, as SIGSTOP does: it accepts connections and answers nothing. It keeps its partitions and groups.
func (c *Cluster) Hang(broker int32) { c.brokers[broker].set(condition{hung: true}) }

// Slow delays each of a broker's replies. A connection's replies are serial, so the delays add up.
func (c *Cluster) Slow(broker int32, delay time.Duration) {
	c.brokers[broker].set(condition{delay: delay})
}

// Stop drops a broker's connections and resets new ones. It keeps its port, partitions and groups.
func (c *Cluster) Stop(broker int32) { c.brokers[broker].set(condition{stopped: true}) }

// Heal ends Hang, Slow or Stop.
func (c *Cluster) Heal(broker int32) { c.brokers[broker].set(condition{}) }

// StopAll is a whole outage.
func (c *Cluster) StopAll() {
	for id := range c.brokers {
		c.Stop(int32(id))
	}
}

// HealAll heals every broker.
func (c *Cluster) HealAll() {
	for id := range c.brokers {
		c.Heal(int32(id))
	}
}

// MoveCoordinators deals the groups out anew. About one in three stays where it was: see Fake.CoordinatorFor.
func (c *Cluster) MoveCoordinators() { c.Fake.RehashCoordinators() }

// SetLeaderless takes a partition's leader away, or gives it back.
func (c *Cluster) SetLeaderless(topic string, partition int32, leaderless bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := topicPartition{topic, partition}
	if fault := c.leaderless[key]; fault != nil {
		fault.Remove()
		delete(c.leaderless, key)
	}
	if leaderless {
		c.leaderless[key] = c.Fake.Fault(kfake.Fault{
			Keys: []kmsg.Key{kmsg.ListOffsets, kmsg.Fetch}, Topic: topic, Partitions: []int32{partition},
			Err: kerr.NotLeaderForPartition, Count: -1,
		})
	}
}

// hideLeaders rewrites the body of a Metadata reply, since kfake has no partition without a leader.
func (c *Cluster) hideLeaders(body []byte, version int16) ([]byte, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.leaderless) == 0 {
		return body, nil
	}
	reply := kmsg.MetadataResponse{Version: version}
	if err := reply.ReadFrom(body); err != nil {
		return nil, err
	}
	for _, topic := range reply.Topics {
		for i := range topic.Partitions {
			if p := &topic.Partitions[i]; c.leaderless[topicPartition{*topic.Topic, p.Partition}] != nil {
				p.Leader, p.ErrorCode = -1, kerr.LeaderNotAvailable.Code
			}
		}
	}
	return reply.AppendTo(nil), nil
}
