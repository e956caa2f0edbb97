package config

import (
	"fmt"
	"strings"
	"testing"
)

// loadWith sets variables, written as NAME=value;NAME=value without their prefix, beside one Kafka cluster.
func loadWith(t *testing.T, variables string) (*Config, error) {
	t.Setenv("LAG_KAFKA_BROKERS", "kafka")
	for variable := range strings.SplitSeq(variables, ";") {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv("LAG_"+name, value)
	}
	return Load()
}

func wantRefusals(t *testing.T, cases map[string]string) {
	for variables, want := range cases {
		t.Run(variables, func(t *testing.T) {
			if _, err := loadWith(t, variables); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("got %v, want %q", err, want)
			}
		})
	}
}

func TestStormSettingsAsPeopleTypeThem(t *testing.T) {
	c, err := loadWith(t, "STORM_ZOOKEEPER=a, b:2182,[::1]/prod/storm/;STORM_SPOUT_ROOTS=/x/, /x,/;STORM_TRIDENT_GROUPS=one = group=1, two=")
	if err != nil {
		t.Fatal(err)
	}
	s := c.Storm
	const want = "[a:2181 b:2182 [::1]:2181] /prod/storm [/transactional] [/x /] map[one:group=1 two:] default"
	if got := fmt.Sprintf("%v %v %v %v %v %v", s.Zookeeper, s.Chroot, s.TridentRoots, s.SpoutRoots, s.TridentGroups, s.KafkaCluster); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestStormSettingsThatCannotWork(t *testing.T) {
	wantRefusals(t, map[string]string{
		"STORM_SPOUTS=a":                    "LAG_STORM_ZOOKEEPER is not set",
		"STORM_ZOOKEEPER=a:0":               `"a:0" is not host:port`,
		"STORM_ZOOKEEPER=a:1 b:2":           "is not host:port",
		"STORM_ZOOKEEPER=zk://me:hunter2@a": "no scheme or user",
		"STORM_ZOOKEEPER=a/x,b/y":           "two chroots",

		"STORM_ZOOKEEPER=a;KAFKA_BROKERS=":                       "needs LAG_KAFKA_BROKERS",
		"STORM_ZOOKEEPER=a;STORM_ZOOKEEPER_PASSWORD=hunter2":     "go together",
		"STORM_ZOOKEEPER=a;STORM_SPOUT_ROOTS=spouts":             "does not start with /",
		"STORM_ZOOKEEPER=a;STORM_TRIDENT_GROUPS=spout":           "is not name=value",
		"STORM_ZOOKEEPER=a;STORM_TRIDENT_GROUPS=s=a,s=b":         "given twice",
		"STORM_ZOOKEEPER=a;STORM_KAFKA_CLUSTER=eu":               `"eu" is not one of ["default"]`,
		"STORM_ZOOKEEPER=a;STORM_SPOUT_CLUSTERS=s=eu":            `LAG_STORM_SPOUT_CLUSTERS: "eu"`,
		"STORM_ZOOKEEPER=a;KAFKA_CLUSTERS=eu;KAFKA_EU_BROKERS=b": "LAG_STORM_KAFKA_CLUSTER must say",
	})
}
