package main

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"regexp"
	"slices"
	"testing"
	"time"
)

func TestTheDemoShowsWhatItsGuideSays(t *testing.T) {
	ctx, stop := context.WithTimeout(t.Context(), 3*time.Minute)
	printed, out := io.Pipe()
	stopped := make(chan error)
	go func() {
		err := run(ctx, 0, out)
		out.Close()
		stopped <- err
	}()
	defer func() {
		stop()
		if err := <-stopped; err != nil {
			t.Error(err)
		}
	}()
	var url string
	for lines := bufio.NewScanner(printed); url == "" && lines.Scan(); {
		url = regexp.MustCompile(`http://\S+/metrics`).FindString(lines.Text())
	}
	go func() { _, _ = io.Copy(io.Discard, printed) }()

	unseen := []string{
		`stream_consumer_partitions{.*consumer="clicks".*"fresh"} 4`,
		`stream_consumer_partitions{.*consumer="orders".*"stale"} 1`,
		`stream_consumer_lag_records{.*consumer="audit".*} \d{3}`,
		`stream_partition_ahead_records{.*consumer="payments"`,
		`stream_consumer_partitions{.*consumer="billing".*"fresh"} 4`,
	}
	for len(unseen) > 0 && ctx.Err() == nil {
		time.Sleep(beat)
		reply, err := http.Get(url)
		if err != nil {
			t.Fatal(err)
		}
		body, err := io.ReadAll(reply.Body)
		reply.Body.Close()
		if err != nil {
			t.Fatal(err)
		}
		unseen = slices.DeleteFunc(unseen, func(line string) bool { return regexp.MustCompile(line).Match(body) })
	}
	if len(unseen) > 0 {
		t.Errorf("never saw %q", unseen)
	}
}
