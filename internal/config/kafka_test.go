package config

import (
	"slices"
	"strings"
	"testing"
)

func TestBrokerAddressesAsPeopleTypeThem(t *testing.T) {
	for typed, want := range map[string][]string{
		"b:9093, A:9092 ,a":              {"a:9092", "b:9093"},
		"SASL_SSL://kafka_1.svc:9094/":   {"kafka_1.svc:9094"},
		"a:1 b:2\nc:3":                   {"a:1", "b:2", "c:3"},
		"[::1]:9093,[::1],10.0.0.1:9092": {"10.0.0.1:9092", "[::1]:9092", "[::1]:9093"},
	} {
		if got, err := BrokerAddresses([]string{typed}); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q: got %v, %v", typed, got, err)
		}
	}
	for _, typed := range []string{"", ":9092", "a:", "a:0", "a:65536", "a:port", "a:1;b:2", "::1", `"a:9092"`, "a:1/path", "me:hunter2@a:9092"} {
		if got, err := BrokerAddresses([]string{typed}); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, %v", typed, got, err)
		}
	}
}

func TestKafkaSettingsThatCannotWork(t *testing.T) {
	for variables, want := range map[string]string{
		"GROUPS=app":                                      "LAG_KAFKA_GROUPS is set, but LAG_KAFKA_BROKERS is not",
		"PROPERTIES_FILE=/kcat.conf":                      "LAG_KAFKA_PROPERTIES_FILE is set, but LAG_KAFKA_BROKERS is not",
		"BROKERS=a:b":                                     `LAG_KAFKA_BROKERS: "a:b" is not host:port`,
		"BROKERS=a NAME=unknown":                          "choose another",
		"CLUSTERS=eu":                                     "LAG_KAFKA_EU_BROKERS is not set",
		"CLUSTERS=e/u":                                    "is not a name",
		"CLUSTERS=eu-1,EU_1 EU_1_BROKERS=a":               "share the variables LAG_KAFKA_EU_1_",
		"BROKERS=a NAME=eu CLUSTERS=eu EU_BROKERS=b":      `both "eu"`,
		"BROKERS=a SASL_PASSWORD=x SASL_PASSWORD_FILE=/y": "both set",
		"CLUSTERS=eu EU_BROKERS=a EU_OAUTH_CLIENT_SECRET_FILE=/absent": "LAG_KAFKA_EU_OAUTH_CLIENT_SECRET_FILE: open /absent",
	} {
		t.Run(variables, func(t *testing.T) {
			for variable := range strings.FieldsSeq(variables) {
				name, value, _ := strings.Cut(variable, "=")
				t.Setenv("LAG_KAFKA_"+name, value)
			}
			if _, err := Load(); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		})
	}
}
