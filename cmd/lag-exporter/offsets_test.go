package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"lag-exporter/internal/sim/fakedruid"
	"lag-exporter/internal/sim/fakekafka"
)

func filesIn(t *testing.T, folder string) map[string]string {
	paths, err := filepath.Glob(filepath.Join(folder, "*"))
	must(t, err)
	files := map[string]string{}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		must(t, err)
		files[filepath.Base(path)] = strings.Join(strings.Fields(string(text)), " ")
	}
	return files
}

func TestOffsetsSavesCommitsAndReplayPositions(t *testing.T) {
	t.Parallel()
	k, env := startKafka(t, fakekafka.Options{})
	must(t, k.Commit("../half\n", "orders", -1, 4))
	d := startDruid(t, fakedruid.Options{})
	task := d.Submit(fakedruid.Spec{ID: "one", Topic: "orders", Bootstrap: k.Bootstrap()}).StartTask(fakedruid.Partitions(1, 1))
	task.Set(fakedruid.Partitions(2, 3))
	task.Checkpoint()
	task.PublishSequence()
	task.Set(fakedruid.Partitions(10, 20))
	d.Submit(fakedruid.Spec{ID: "many", Pattern: "ord.*", Bootstrap: k.Bootstrap()}).StartTask(fakedruid.Offsets{"orders:0": 5, "orders:1": 6})
	env = with(env, "LAG_DRUID_URL", d.URL, "LAG_TOPICS_EXCLUDE", "orders", "LAG_SHARDS", "64")

	folder := filepath.Join(t.TempDir(), "new")
	expect(t, env, "offsets --dir "+folder, 0, "Saved 4 consumers")
	got := filesIn(t, folder)
	if !strings.Contains(got["index.json"], `"complete": true`) {
		t.Errorf("the index is %s", got["index.json"])
	}
	delete(got, "index.json")
	if diff := cmp.Diff(map[string]string{
		"group@default@billing.csv":      "orders,0,10 orders,1,15",
		"group@default@..%2Fhalf%0A.csv": "orders,1,4",
		"druid@one.json":                 `{ "type": "kafka", "partitions": { "type": "end", "stream": "orders", "partitionOffsetMap": { "0": 2, "1": 3 } } }`,
		"druid@many.json":                `{ "type": "kafka", "partitions": { "type": "end", "stream": "ord.*", "partitionOffsetMap": { "orders:0": 5, "orders:1": 6 } } }`,
	}, got); diff != "" {
		t.Error(diff)
	}
	expect(t, env, "offsets --dir "+folder, exitBadInput, "is not empty")
	expect(t, env, "offsets", exitBadInput, "name one consumer")
	if r := expect(t, with(env, "LAG_CONSUMERS_EXCLUDE", ".*"), "offsets billing", 0); r.stdout != "orders,0,10\norders,1,15\n" {
		t.Errorf("got %q", r.stdout)
	}
	expect(t, env, "offsets bill", exitBadInput, `no consumer named "bill"`)
}

func TestOffsetsIsWholeOrSaysSo(t *testing.T) {
	t.Parallel()
	k, env := startKafka(t, fakekafka.Options{})
	d := startDruid(t, fakedruid.Options{})
	s := d.Submit(fakedruid.Spec{ID: "split", Topic: "orders", Bootstrap: k.Bootstrap()})
	s.StartTask(fakedruid.Offsets{"0": 2})
	s.StartTask(fakedruid.Offsets{"1": 2}).Backdate(time.Hour).SetUnreachable(true)
	env, folder := with(env, "LAG_DRUID_URL", d.URL), t.TempDir()

	expect(t, env, "offsets --wait 4s --dir "+folder, exitBadInput, "not saved: supervisor split", "partition 1 of orders", "nothing was saved")
	if files := filesIn(t, folder); len(files) > 0 {
		t.Errorf("it wrote %v", files)
	}
	expect(t, env, "offsets --wait 4s --partial --json", 1, `"complete": false`, "supervisor split", `"consumer": "billing"`)
}

func TestOffsetsMissesNoGroupOfASilentBroker(t *testing.T) {
	t.Parallel()
	k, env := startKafka(t, fakekafka.Options{})
	k.Hang(0)
	if r := expect(t, env, "offsets --wait 4s --json", exitBadInput, "not saved: Kafka default"); strings.Contains(r.stdout, "positions") {
		t.Error("it printed a backup")
	}
}
