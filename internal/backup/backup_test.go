package backup

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"lag-exporter/internal/sim/scenes"
	"lag-exporter/snapshot"
)

func TestAConsumerIsSavedWholeOrNotAtAll(t *testing.T) {
	for cause, spoil := range map[string]func(scenes.Actor){
		"partition 1 of orders: hung":                    func(a scenes.Actor) { a.Every(2, 1, scenes.Silent(time.Minute, errors.New("hung"))) },
		"has no position":                                func(a scenes.Actor) { a.Every(2, 1, scenes.Unread(snapshot.ErrNoPosition)) },
		"how much it has published":                      func(a scenes.Actor) { a.Partitions[1].Replay = snapshot.NoOffset },
		"its task has not said":                          func(a scenes.Actor) { a.Partitions[1].Holder.Via = snapshot.ViaCache },
		"have not been counted":                          func(a scenes.Actor) { a.Partitions[0].Leader = -1 },
		"partition 0 of orders: a task has not answered": func(a scenes.Actor) { a.Supervisor.TopicPattern, a.Supervisor.Starting = "ord.*", 1 },
		"partition 1 of orders: a task has not answered": func(a scenes.Actor) { a.Partitions[1].Position, a.Supervisor.Unreachable = snapshot.NoOffset, 1 },
		"Kinesis":   func(a scenes.Actor) { a.Partitions[0].Rare = &snapshot.Rare{Shard: &snapshot.Shard{}} },
		"ZooKeeper": func(a scenes.Actor) { a.Source = snapshot.SourceZooKeeper },
	} {
		s := scenes.New(time.Now())
		spoil(s.Supervisor("orders", 2))
		if b := Take(s.Done(), nil); b.Complete || len(b.Consumers) > 0 || !strings.Contains(b.LeftOut[0].Text, cause) {
			t.Errorf("%s: got %+v", cause, b)
		}
	}
}

func TestEveryNameGetsAFileOfItsOwn(t *testing.T) {
	s, folder := scenes.New(time.Now()), t.TempDir()
	names := []string{"app", "App", "..", "a/b", "a%2Fb", "\xff", "\xfe", strings.Repeat("é", 300), strings.Repeat("é", 301)}
	for _, name := range names {
		s.Group(name, "orders", 1)
	}
	b := Take(s.Done(), nil)
	if err := b.Write(folder); err != nil {
		t.Fatal(err)
	}
	files := map[string]bool{}
	for _, saved := range b.Consumers {
		if text, err := os.ReadFile(filepath.Join(folder, saved.File)); err == nil && string(text) == "orders,0,48000000\n" {
			files[strings.ToLower(saved.File)] = true
		}
	}
	if len(files) != len(names) {
		t.Errorf("got %v", files)
	}
}

func TestAFailedWriteLeavesOnlyWhatWasThere(t *testing.T) {
	s, folder := scenes.New(time.Now()), t.TempDir()
	s.Group("app", "orders", 1)
	index := filepath.Join(folder, indexFile)
	if err := os.WriteFile(index, []byte("earlier"), 0o600); err != nil {
		t.Fatal(err)
	}
	err := Take(s.Done(), nil).Write(folder)
	entries, _ := os.ReadDir(folder)
	if text, _ := os.ReadFile(index); err == nil || len(entries) != 1 || string(text) != "earlier" {
		t.Errorf("got %v, %v, %q", err, entries, text)
	}
}
