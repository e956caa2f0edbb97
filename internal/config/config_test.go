package config

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"lag-exporter/internal/golden"
)

func withDruid(variables map[string]string) map[string]string {
	all := map[string]string{"LAG_DRUID_URL": "http://127.0.0.1:8081"}
	maps.Copy(all, variables)
	return all
}

func TestSettingsAsPeopleTypeThem(t *testing.T) {
	cfg, err := From(withDruid(map[string]string{
		"LAG_INTERVAL": " 5s\r", "LAG_MAX_AGE": "", "LAG_DETAIL": "Lag", "LAG_TIMESTAMP_LOOKUPS": "OFF", "LAG_LOG_LEVEL": "WARN",
		"LAG_DRUID_SUPERVISORS": " a, b ,,a,", "LAG_TOPICS_INCLUDE": "a|b", "LAG_SHARD": "08", "LAG_SHARDS": "010",
	}))
	if err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprint(cfg.Interval, cfg.MaxAge, cfg.Detail, cfg.TimestampLookups, cfg.LogLevel, cfg.Druid.Supervisors, cfg.Shard, cfg.Shards)
	if want := fmt.Sprint(5*time.Second, 10*time.Minute, DetailLag, false, "WARN", []string{"a", "b"}, 8, 10); strings.ReplaceAll(got, " ", "") != strings.ReplaceAll(want, " ", "") {
		t.Errorf("got %s, want %s", got, want)
	}
	if include := cfg.TopicsInclude.Regexp(); !include.MatchString("b") || include.MatchString("ab") || cfg.TopicsExclude.Regexp() != nil {
		t.Errorf("the filters are %v and %v", include, cfg.TopicsExclude.Regexp())
	}
}

func TestABadSettingIsNamedInOneLine(t *testing.T) {
	for setting, want := range map[string]string{
		"LAG_INTERVAL=15":           "LAG_INTERVAL: time: missing unit",
		"LAG_INTERVAL=100ms":        "LAG_INTERVAL: 100ms is below the least, 200ms",
		"LAG_INTERVAL=6m":           "LAG_MAX_AGE: 10m0s is less than twice",
		"LAG_DETAIL=all":            `LAG_DETAIL: "all" is not one of [topic lag partition offsets]`,
		"LAG_LISTEN=10308":          `LAG_LISTEN: "10308" is not host:port`,
		"LAG_MAX_PARTITIONS=1e6":    `LAG_MAX_PARTITIONS: "1e6" is not a whole number`,
		"LAG_MAX_PARTITIONS=0":      "LAG_MAX_PARTITIONS: 0 is not at least 1",
		"LAG_SHARD=1":               "LAG_SHARD: 1 is not from 0 to 0",
		"LAG_TOPICS_EXCLUDE=a)|(b":  "LAG_TOPICS_EXCLUDE: error parsing regexp",
		"LAG_TOPICS_EXCLUDE=a.*,b":  "LAG_TOPICS_EXCLUDE: a topic cannot have a comma",
		"LAG_TOPICS_EXCLUDE=(\nb":   "LAG_TOPICS_EXCLUDE: error parsing regexp",
		"LAG_KAFKA_CLUSTERS=eu\nus": `LAG_KAFKA_CLUSTERS: "eu\nus" is not a name`,
		"LAG_INTERVALL=1s":          `"LAG_INTERVALL" is not a setting; the nearest is LAG_INTERVAL`,
		"lag_detail=lag":            `"lag_detail" is not a setting; the nearest is LAG_DETAIL`,
		"LAG_PORT=9000":             `"LAG_PORT" is not a setting`,
		"LAG_KAFKA_EU_BROKERS=eu:1": `"LAG_KAFKA_EU_BROKERS" is not a setting; the nearest is LAG_KAFKA_BROKERS`,
		"LAG_DRUID_URL= ":           "nothing to measure",
	} {
		name, value, _ := strings.Cut(setting, "=")
		_, err := From(withDruid(map[string]string{name: value}))
		if err == nil || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%q: got %q, want one line that starts %q", setting, err, want)
		}
	}
}

func TestKubernetesServiceLinksAreNotErrors(t *testing.T) {
	if _, err := From(withDruid(map[string]string{
		"LAG_EXPORTER_SERVICE_HOST": "127.0.0.1", "LAG_SERVICE_PORT": "10308", "LAG_EXPORTER_SERVICE_PORT_HTTP_METRICS": "10308",
		"LAG_PORT": "tcp://127.0.0.1:10308", "LAG_PORT_10308_TCP": "tcp://127.0.0.1:10308", "LAG_KAFKA_PORT_53_UDP_ADDR": "127.0.0.1",
	})); err != nil {
		t.Error(err)
	}
}

func TestVariablesWithoutThePrefixAreIgnored(t *testing.T) {
	t.Setenv("USERNAME", "somebody")
	t.Setenv("INTERVAL", "never")
	if cfg, err := From(withDruid(nil)); err != nil || cfg.Druid.Username != "" {
		t.Errorf("got %+v, %v", cfg, err)
	}
}

func TestSecretFilesAsPeopleSaveThem(t *testing.T) {
	for saved, want := range map[string]string{
		"pass word": "pass word", "pass word\n": "pass word", "\ufeff pass word\r\n\r\n": "pass word", "\xff\xfep\x00w\x00\r\x00\n\x00": "pw",
		"\n": "is empty", "user\npassword\n": "more than one line", strings.Repeat("x", maxFileSize+1): "larger than 1 MiB",
	} {
		path := filepath.Join(t.TempDir(), "secret")
		if err := os.WriteFile(path, []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := Secret("").Or(path); got != want && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%.20q: got %q, %v; want %q", saved, got, err, want)
		}
	}
}

func TestTheDocsPageListsEverySetting(t *testing.T) {
	var page strings.Builder
	page.WriteString("# Settings\n\n<!-- Generated from internal/config by UPDATE_GOLDEN=1 go test ./internal/config -->\n\n" +
		"Settings are environment variables. Set at least `LAG_DRUID_URL` or `LAG_KAFKA_BROKERS`.\n\n" +
		"- Lists take commas, with or without spaces. A filter is one regular expression, such as `orders|audit-.*`, and matches whole names.\n" +
		"  A consumer that a setting names is covered whatever the consumer filters say.\n" +
		"- Spaces around a value are dropped, and an empty value is the same as none.\n" +
		"- Each secret has a `_FILE` form: a file of one line, which may be rotated without a restart.\n" +
		"- A file that a `_FILE` setting names may hold up to 1 MiB.\n" +
		"- A bad value or an unknown `LAG_` variable stops the start with status 2. The variables that Kubernetes injects for a Service are not errors.\n" +
		"- Each name in `LAG_KAFKA_CLUSTERS` takes the `LAG_KAFKA_` settings under its own prefix: `eu-1` is set by `LAG_KAFKA_EU_1_BROKERS` and so on.\n\n" +
		"| Variable | Default | Meaning |\n|---|---|---|\n")
	for _, s := range Settings() {
		if s.Description == "" {
			t.Errorf("%s has no description", s.Name)
		}
		if s.Default != "" {
			s.Default = "`" + s.Default + "`"
		}
		fmt.Fprintf(&page, "| `%s` | %s | %s |\n", s.Name, s.Default, strings.NewReplacer("<", `\<`, "|", `\|`, "*", `\*`).Replace(s.Description))
	}
	golden.Check(t, "../../docs/settings.md", page.String())
}

func FuzzSettings(f *testing.F) {
	settings := Settings()
	for i, value := range []string{"", "15s", "a, b", "(", "-1", "http://u:p@h:1/x", "[::1]:9092", "a=b,*=c", "\xff\n"} {
		f.Add(uint8(i), value, uint8(7*i), value)
	}
	f.Fuzz(func(t *testing.T, first uint8, firstValue string, second uint8, secondValue string) {
		variables := map[string]string{"LAG_KAFKA_BROKERS": "127.0.0.1:9092"}
		for name, value := range map[string]string{
			settings[int(first)%len(settings)].Name: firstValue, settings[int(second)%len(settings)].Name: secondValue,
		} {
			if strings.HasSuffix(name, "_FILE") {
				value = "testdata/absent/" + strings.ReplaceAll(value, "/", "") // It must not open what the fuzzer names.
			}
			variables[name] = value
		}
		if _, err := From(withDruid(variables)); err != nil && (!strings.Contains(err.Error(), "LAG_") || strings.ContainsAny(err.Error(), "\n\x1b")) {
			t.Errorf("the error is not one plain line that names a setting: %q", err)
		}
	})
}
