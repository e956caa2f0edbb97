package main

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"lag-exporter/internal/config"
	"lag-exporter/internal/golden"
	"lag-exporter/internal/sim/fakedruid"
	"lag-exporter/internal/sim/fakekafka"
)

type variables = map[string]string

func must(t *testing.T, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}

// startKafka has the group billing, which is 5 records behind on the second of two partitions of orders.
func startKafka(t *testing.T, options fakekafka.Options) (*fakekafka.Cluster, variables) {
	k, err := fakekafka.Start(options)
	must(t, err)
	t.Cleanup(k.Close)
	must(t, k.CreateTopic("orders", 2, "retention.ms=21600000"), k.Append("orders", 10, 20), k.Commit("billing", "orders", 10, 15))
	return k, variables{"LAG_KAFKA_BROKERS": k.Bootstrap()}
}

func startDruid(t *testing.T, options fakedruid.Options) *fakedruid.Cluster {
	d, err := fakedruid.Start(options)
	must(t, err)
	t.Cleanup(d.Close)
	return d
}

func with(base variables, pairs ...string) variables {
	all := variables{}
	maps.Copy(all, base)
	for pair := range slices.Chunk(pairs, 2) {
		all[pair[0]] = pair[1]
	}
	return all
}

type result struct {
	status         int
	stdout, stderr string
}

// execute allows a minute, for an overloaded machine. A later --wait overrides that.
func execute(ctx context.Context, env variables, args ...string) result {
	var stdout, stderr strings.Builder
	settings := func() (*config.Config, error) {
		return config.From(with(env, "LAG_INTERVAL", cmp.Or(env["LAG_INTERVAL"], "300ms")))
	}
	c := commands()[slices.IndexFunc(commands(), func(c command) bool { return c.name == args[0] })]
	status := c.run(ctx, append([]string{"--wait", "1m"}, args[1:]...), &invocation{stdout: &stdout, stderr: &stderr, settings: settings})
	return result{status, stdout.String(), stderr.String()}
}

// expect looks for the parts in order, with runs of spaces taken as one. On an overloaded machine a command may rightly
// report a timeout instead, so it gets three tries.
func expect(t *testing.T, env variables, args string, status int, parts ...string) (r result) {
	t.Helper()
	for range 3 {
		r = execute(t.Context(), env, strings.Fields(args)...)
		rest, found := strings.Join(strings.Fields(r.stdout+r.stderr), " "), true
		for i := 0; i < len(parts) && found; i++ {
			_, rest, found = strings.Cut(rest, parts[i])
		}
		if t.Logf("%s: status %d\n%s%s", args, r.status, r.stdout, r.stderr); found && r.status == status {
			return r
		}
		if r.status == 0 && status != 0 {
			break // No load excuses a pass.
		}
	}
	t.Fatalf("want status %d and %q", status, parts)
	return r
}

func decode[T any](t *testing.T, r result) (value T) {
	t.Helper()
	must(t, json.Unmarshal([]byte(r.stdout), &value))
	return value
}

func TestHelp(t *testing.T) {
	var all strings.Builder
	for _, c := range commands() {
		if status := run(t.Context(), []string{c.name, "--help"}, &all, &all); status != 0 {
			t.Errorf("%s --help: status %d", c.name, status)
		}
		all.WriteString("\n")
	}
	golden.Check(t, "testdata/help.txt", all.String())
	for argument, want := range map[string]string{"--help": "preflight", "help": "LAG_DRUID_URL", "--version": "lag-exporter dev", "stats": `unknown argument "stats"`} {
		var out strings.Builder
		if status := run(t.Context(), []string{argument}, &out, &out); !strings.Contains(out.String(), want) || (status != 0) != (argument == "stats") {
			t.Errorf("%s: status %d, %s", argument, status, &out)
		}
	}
}

func TestBadArgumentsAndSettings(t *testing.T) {
	t.Parallel()
	for args, cause := range map[string]string{
		"preflight": "say how long", "preflight --outage 2": "with its unit", "preflight --outage -1h": "above 0", "preflight --outage 2h now": `unexpected argument "now"`,
		"status --jsno": "status --help", "status --top -1": "-top", "status": "nothing to measure", "offsets --json": `{ "error": "nothing to measure`,
	} {
		expect(t, nil, args, exitBadInput, cause)
	}
}

func TestDurationsAsPeopleTypeThem(t *testing.T) {
	for typed, want := range map[string]string{"2H": "2h0m0s", " 1h 30m\r": "1h30m0s", "1.5h": "1h30m0s", "2d": "48h0m0s"} {
		var d duration
		if err := d.Set(typed); err != nil || d.String() != want {
			t.Errorf("%q gives %s, %v", typed, &d, err)
		}
	}
}

func TestAnInterruptedCommandAnswersNothing(t *testing.T) {
	t.Parallel()
	_, env := startKafka(t, fakekafka.Options{})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if r := execute(ctx, env, "preflight", "--outage", "1h"); r.status != exitBadInput || r.stdout != "" || !strings.Contains(r.stderr, "interrupted") {
		t.Errorf("got %+v", r)
	}
}

func TestStatus(t *testing.T) {
	t.Parallel()
	k, env := startKafka(t, fakekafka.Options{})
	expect(t, env, "status", 0, "All is well with 1 consumer.", "Keeping up group billing on default orders 5")

	const odd = "ship\x1b[2J\tping"
	must(t, k.Commit(odd, "orders", 3, 20), k.Join(odd, "orders"), k.DeleteRecords("orders", 0, 7))
	r := expect(t, env, "status --top 1", 1, "Trouble on 1 of 2", `Losing data group ship\x1b[2J\tping`, "and 1 more", "orders 0 lost 7", "4 records deleted unread")
	if strings.ContainsAny(r.stdout, "\x1b\t") {
		t.Error("a name reached the terminal as it is")
	}
	type reply struct{ Consumers []struct{ Verdict string } }
	if got := decode[reply](t, expect(t, env, "status BILL --json", 0)); len(got.Consumers) != 1 || got.Consumers[0].Verdict != "ok" {
		t.Errorf("got %+v", got)
	}
	expect(t, env, "status nobody", exitBadInput, "none of the 2 consumers")
	k.StopAll()
	expect(t, env, "status", 1, "Blind", "Kafka default is down")
}

func TestStatusWaitsToTellAnAbortedTransactionFromLag(t *testing.T) {
	t.Parallel()
	k, env := startKafka(t, fakekafka.Options{})
	producer, err := k.NewClient(kgo.TransactionalID("once"))
	must(t, err)
	defer producer.Close()
	must(t, k.CreateTopic("refunds", 1), k.Commit("audit", "refunds", 0), producer.BeginTransaction())
	old := &kgo.Record{Topic: "refunds", Timestamp: time.Now().Add(-time.Hour)}
	must(t, producer.ProduceSync(t.Context(), old).FirstErr(), producer.EndTransaction(t.Context(), kgo.TryAbort))
	expect(t, with(env, "LAG_KAFKA_GROUPS", "audit"), "status audit", 0, "Keeping up group audit on default refunds 0")
}
