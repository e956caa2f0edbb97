package storm

import (
	"cmp"
	"encoding/json"
	"errors"
	"math"
	"path"
	"regexp"
	"strconv"
	"strings"
)

// topology is one deployment of a topology. Its id changes with each, so series carry only the name.
type topology struct {
	id, name string
	// deployed is in Unix seconds, and 0 if the id does not say.
	deployed int64
}

// topologyID is name-counter-seconds. The name may itself hold dashes and digits.
var topologyID = regexp.MustCompile(`^(?s)(.+)-\d+-(\d+)$`)

func parseTopology(id string) topology {
	match := topologyID.FindStringSubmatch(id)
	if match == nil {
		return topology{id: id, name: id}
	}
	deployed, _ := strconv.ParseInt(match[2], 10, 64) // Out of range, it is the largest.
	return topology{id, match[1], deployed}
}

// newer picks the later deployment: a partition with no new record keeps the id of the one that last committed it.
func newer(a, b topology) topology {
	if cmp.Or(cmp.Compare(a.deployed, b.deployed), cmp.Compare(a.id, b.id)) < 0 {
		return b
	}
	return a
}

// commitTopology reads what a KafkaSpout commits beside an offset. It is zero for anything else.
func commitTopology(metadata string) topology {
	var commit struct{ TopologyID string }
	if !strings.Contains(metadata, `"topologyId"`) || json.Unmarshal([]byte(metadata), &commit) != nil {
		return topology{}
	}
	return parseTopology(commit.TopologyID)
}

// partitionNode is storm-kafka-client's topic@N, or storm-kafka's partition_N, whose topic is in the node's body.
var partitionNode = regexp.MustCompile(`^(?:([\w.-]+)@|partition_)(\d{1,9})$`)

// partitionOf reads the name of a partition node. The number is -1 for any other node.
func partitionOf(nodePath string) (topic string, number int32) {
	name := partitionNode.FindStringSubmatch(path.Base(nodePath))
	if name == nil {
		return "", -1
	}
	parsed, _ := strconv.ParseInt(name[2], 10, 32) // Nine digits always fit.
	return name[1], int32(parsed)
}

// position is what one node says.
type position struct {
	topic     string
	partition int32
	// next is the next offset to read once the node's batch has succeeded, and first the one until then.
	first, next int64
	topology    topology
}

// noBatch is the body that Trident stores for a batch in which it skips a partition, as it does while it replays a batch
// that the partition has already passed.
const noBatch = "null"

// parsePosition reads a body that belongs to the partition node at nodePath, in any of the three forms.
func parsePosition(nodePath string, body []byte) (position, error) {
	var node struct {
		// Trident on storm-kafka-client: both are inclusive.
		FirstOffset, LastOffset *int64
		TopologyID              string
		// storm-kafka: a spout has only Offset, and Trident has both. Both are the next to read.
		Offset, NextOffset *int64
		Topic              string
		Topology           struct{ ID, Name string }
	}
	topic, partition := partitionOf(nodePath)
	if partition < 0 || json.Unmarshal(body, &node) != nil {
		return position{}, errors.New("is not a spout's position")
	}
	p := position{topic: cmp.Or(topic, node.Topic), partition: partition, topology: parseTopology(cmp.Or(node.TopologyID, node.Topology.ID))}
	p.topology.name = cmp.Or(node.Topology.Name, p.topology.name)
	switch {
	case node.FirstOffset != nil && node.LastOffset != nil && *node.LastOffset < math.MaxInt64:
		p.first, p.next = *node.FirstOffset, *node.LastOffset+1
		if p.first == *node.LastOffset {
			// An empty batch repeats the offset before the position. A batch of one record looks the same.
			p.first = p.next
		}
	case node.Offset != nil:
		p.first, p.next = *node.Offset, *cmp.Or(node.NextOffset, node.Offset)
	default:
		return position{}, errors.New("holds no offset")
	}
	if p.topic == "" || p.first < 0 || p.next < p.first {
		return position{}, errors.New("has no topic, or offsets that cannot be")
	}
	return p, nil
}

// pickBatch returns the latest batch before the current one, or else the earliest, which has not succeeded.
// It also returns the latest of all. Both are 0 if there is none; Trident counts from 1.
func pickBatch(children []string, current int64) (picked, latest int64) {
	var done, earliest int64
	for _, child := range children {
		batch, err := strconv.ParseInt(child, 10, 64)
		if err != nil || batch < 1 {
			continue
		}
		if batch < current {
			done = max(done, batch)
		}
		earliest, latest = min(cmp.Or(earliest, batch), batch), max(latest, batch)
	}
	return cmp.Or(done, earliest), latest
}
