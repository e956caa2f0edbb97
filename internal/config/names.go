package config

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/kelseyhightower/envconfig"
)

// Setting is one variable, for --help and the docs.
type Setting struct {
	Name, Default, Description string
}

// Settings lists every variable, except the repeats for each of LAG_KAFKA_CLUSTERS.
func Settings() []Setting { return settingsOf(prefix, &Config{}) }

func settingsOf(prefix string, spec any) []Setting {
	var table strings.Builder
	const row = "{{range .}}{{usage_key .}}\t{{usage_default .}}\t{{usage_description .}}\n{{end}}"
	if err := envconfig.Usagef(prefix, spec, &table, row); err != nil {
		panic(err) // Only a spec that is not a pointer to a struct fails.
	}
	var settings []Setting
	for line := range strings.Lines(table.String()) {
		cells := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		settings = append(settings, Setting{cells[0], cells[1], cells[2]})
	}
	return settings
}

// clusterPrefix is the start of the variables for one of LAG_KAFKA_CLUSTERS.
func clusterPrefix(name string) string {
	return prefix + "_KAFKA_" + strings.NewReplacer("-", "_", ".", "_").Replace(strings.ToUpper(name))
}

// ourVariables finds the LAG_ variables in any letter case, so that a lower-case one is reported instead of ignored.
func ourVariables() map[string]string {
	found := map[string]string{}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(strings.ToUpper(name), prefix+"_") {
			found[name] = value
		}
	}
	return found
}

// trimEnvironment drops the spaces and CRs that env files leave, and makes an empty variable the same as an unset one.
// It changes the environment because envconfig reads from nowhere else.
func trimEnvironment() error {
	for name, value := range ourVariables() {
		var err error
		if value = strings.TrimSpace(value); value == "" {
			err = os.Unsetenv(name)
		} else {
			err = os.Setenv(name, value)
		}
		if err != nil {
			return fmt.Errorf("%q: %w", name, err)
		}
	}
	return nil
}

// serviceLink matches the NAME=value pairs that Kubernetes injects for a Service.
var serviceLink = regexp.MustCompile(`^\w*(_SERVICE_HOST=|_SERVICE_PORT(_\w+)?=|_PORT=(tcp|udp|sctp)://|_PORT_\d+_(TCP|UDP|SCTP)(_PROTO|_PORT|_ADDR)?=)`)

func (c *Config) rejectUnknown() error {
	settings := Settings()
	for _, cluster := range c.KafkaClusters {
		settings = append(settings, settingsOf(clusterPrefix(cluster), &Kafka{})...)
	}
	var unknown []string
	for name, value := range ourVariables() {
		if !slices.ContainsFunc(settings, func(s Setting) bool { return s.Name == name }) && !serviceLink.MatchString(name+"="+value) {
			unknown = append(unknown, name)
		}
	}
	if len(unknown) == 0 {
		return nil
	}
	name := slices.Min(unknown)
	distance := func(s Setting) int { return levenshtein.ComputeDistance(strings.ToUpper(name), s.Name) }
	nearest := slices.MinFunc(settings, func(a, b Setting) int { return cmp.Compare(distance(a), distance(b)) })
	return fmt.Errorf("%q is not a setting; the nearest is %s", name, nearest.Name)
}
