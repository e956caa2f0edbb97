package druid

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

// Each target has one parser, and seeds cut down to the fields that it reads. The fuzzer shrinks every input that finds
// new code, in a time that grows with the square of its length, so a whole recorded reply would use up the run.

func seed(f *testing.F, bodies ...string) {
	for _, body := range bodies {
		f.Add([]byte(body))
	}
}

func parses(t *testing.T, body []byte, decode func(*json.Decoder) error) bool {
	err := decodeAll(bytes.NewReader(body), decode)
	if err == nil && !json.Valid(body) {
		t.Fatal("a reply that is not JSON was accepted")
	}
	return err == nil
}

func checkOffsets(t *testing.T, parsed offsets) {
	for p, at := range parsed {
		if p.name == "" || p.number < 0 || at.number < 0 || at.definite() && at.String() == "" {
			t.Errorf("%+v at %+v", p, at)
		}
	}
}

func FuzzSpec(f *testing.F) {
	seed(f,
		`{"type":"kafka","spec":{"ioConfig":{"topic":"t","consumerProperties":{"bootstrap.servers":"SSL://b:1, a:1"}}}}`,
		`{"type":"kafka","ioConfig":{"topicPattern":".*","boundedStreamConfig":{},"completionTimeout":"PT9S"}}`,
		`{"type":"kafka","ioConfig":{"topic":"t","consumerProperties":{"druid.dynamic.config.provider":{"config":{"bootstrap.servers":"u@a"}}}}}`,
		`{"type":"kinesis","ioConfig":{"stream":"s","endpoint":"e"},"tuningConfig":{"offsetFetchPeriod":"PT5S"}}`,
	)
	f.Fuzz(func(t *testing.T, body []byte) {
		var read spec
		if !parses(t, body, into(&read)) || !read.readsStream() {
			return
		}
		secret := read.kind == kafka && strings.Contains(read.address, "@")
		if secret || (read.topic == "") == (read.pattern == "") || read.fetchPeriod < leastFetchPeriod || read.completionTimeout <= 0 {
			t.Errorf("%+v", read)
		}
	})
}

func FuzzOffsets(f *testing.F) {
	seed(f, `{"0":100,"2":9223372036854775807}`, `{"eu:0":10}`, `{"shardId-0":"4959","shardId-1":"EOS"}`)
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, of := range []feed{{kind: kafka, topic: "t"}, {kind: kafka, pattern: ".*"}, {kind: kinesis, topic: "t"}} {
			var parsed offsets
			parses(t, body, of.offsetsInto(&parsed))
			checkOffsets(t, parsed)
		}
	})
}

func FuzzStatus(f *testing.F) {
	seed(f,
		`{"payload":{"state":"IDLE","latestOffsets":{"0":9,"t:1":7},"minimumLag":{"0":-2,"t:1":7}}}`,
		`{"payload":{"activeTasks":[{"id":"a","currentOffsets":{"0":1},"remainingSeconds":5}]}}`,
		`{"generationTime":"2030-01-01T00:00:00.000Z","payload":{"minimumLagMillis":{"s":0}}}`,
	)
	f.Fuzz(func(t *testing.T, body []byte) {
		var report status
		if !parses(t, body, into(&report)) {
			return
		}
		of := &feed{kind: kafka, topic: "t"}
		checkOffsets(t, report.positions(of))
		for _, task := range slices.Concat(report.Payload.ActiveTasks, report.Payload.PublishingTasks) {
			cached, _ := of.parse(task.CurrentOffsets)
			checkOffsets(t, cached)
		}
	})
}

func FuzzTasks(f *testing.F) {
	seed(f,
		`[{"id":"a","type":"index_kafka","groupId":"index_kafka_s","location":{"host":"::1","port":1}}]`,
		`[{"id":"a","type":"index_kinesis","dataSource":"d","createdTime":"2030-01-01T00:00:00.000Z"},{"id":"b"}]`,
	)
	f.Fuzz(func(t *testing.T, body []byte) {
		var tasks []*taskRow
		if !parses(t, body, streamTasks(&tasks)) {
			return
		}
		for _, row := range tasks {
			chat := (&client{}).chatAt(row.Location, row.ID, true)
			if row.ID == "" || row.supervisor() == "" || strings.HasPrefix(chat.url, "http:") && !chat.anonymous {
				t.Errorf("%+v at %+v", row, chat)
			}
		}
	})
}

func FuzzHistory(f *testing.F) {
	seed(f, `{"a":[{"spec":{"type":"kafka"},"version":"1"},{"spec":null,"version":"2"}],"b":[]}`)
	f.Fuzz(func(t *testing.T, body []byte) {
		var ids []string
		var whole map[string]json.RawMessage
		if !parses(t, body, liveInHistory(&ids)) {
			return
		}
		if err := json.Unmarshal(body, &whole); err != nil {
			t.Fatal(err)
		}
		for _, id := range ids {
			if whole[id] == nil {
				t.Errorf("%q is not in the history", id)
			}
		}
	})
}

func FuzzClassify(f *testing.F) {
	f.Add("org.apache.druid.java.util.common.ISE: Record sequenceNumber[0] is smaller than current sequenceNumber[10] for partition[3]", 60)
	f.Add("java.lang.IllegalArgumentException: bad value", 36)
	f.Fuzz(func(t *testing.T, message string, at int) {
		at = min(max(at, 0), len(message))
		e := classify(message[:at] + ` password="hunter2" ` + message[at:])
		text := e.Detail + e.Topic + e.Partition + e.From + e.To
		if !e.Failed || len(text) > 1200 || strings.Contains(text, "hunter2") && !strings.Contains(message, "hunter2") {
			t.Errorf("%+v", e)
		}
	})
}
