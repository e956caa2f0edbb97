package storm

import (
	"path"
	"strconv"
	"strings"
	"testing"
)

func TestTopologyNames(t *testing.T) {
	for metadata, want := range map[string]string{
		recordedCommit:                           "orders-plain",
		`{"topologyId":"etl-2-v3-12-179894163"}`: "etl-2-v3",
		`{"topologyId":"unusual"}`:               "unusual",
		`{"topologyId":7}`:                       "",
		`"topologyId"`:                           "",
		`{"owner":"flink"}`:                      "",
	} {
		same(t, metadata, commitTopology(metadata).name, want)
	}
}

func TestNodesThatAreNoPosition(t *testing.T) {
	for _, body := range []string{
		"", "7", "null", "{}", `{"offset":5}`, `{"topic":"t","offset":-1}`, `{"topic":"t","offset":1.5}`, `{"topic":"t","lastOffset":3}`,
		`{"topic":"t","firstOffset":9,"lastOffset":3}`, `{"topic":"t","firstOffset":0,"lastOffset":9223372036854775807}`,
	} {
		if p, err := parsePosition("/spout/partition_0", []byte(body)); err == nil {
			t.Errorf("%q gave %+v", body, p)
		}
	}
}

func FuzzParsePosition(f *testing.F) {
	for _, file := range []string{failing, legacy} {
		for nodePath, body := range recorded(f, file) {
			f.Add(nodePath, []byte(body))
			f.Add(path.Dir(nodePath), []byte(body))
		}
	}
	f.Fuzz(func(t *testing.T, nodePath string, body []byte) {
		if p, err := parsePosition(nodePath, body); err == nil && (p.topic == "" || p.partition < 0 || p.first < 0 || p.next < p.first) {
			t.Errorf("accepted %+v", p)
		}
	})
}

func FuzzCommitTopology(f *testing.F) {
	f.Add(recordedCommit)
	f.Add(`{"topologyId":"-1-99999999999999999999999"}`)
	f.Fuzz(func(t *testing.T, metadata string) {
		if got := commitTopology(metadata); !strings.HasPrefix(got.id, got.name) || (got.id == "") != (got.name == "") || got.deployed < 0 {
			t.Errorf("gave %+v", got)
		}
	})
}

func FuzzPickBatch(f *testing.F) {
	f.Add("9 10 11 x -1", int64(11))
	f.Fuzz(func(t *testing.T, list string, current int64) {
		children := strings.Fields(list)
		picked, latest := pickBatch(children, current)
		for _, child := range children {
			batch, err := strconv.ParseInt(child, 10, 64)
			if err == nil && batch > 0 && (batch > latest || batch < current && batch > picked || batch < picked && picked >= current) {
				t.Errorf("picked %d with %d the latest, passing over %d", picked, latest, batch)
			}
		}
	})
}
