package kafka

import (
	"log/slog"
	"maps"
	"strings"
	"testing"

	"lag-exporter/collector"
	"lag-exporter/internal/config"
)

func TestPropertiesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	const clean = "security.protocol=sasl_ssl\nsasl.mechanism=PLAIN\nsasl.username=me\nsasl.password=a=b #c\n"
	want := properties{"security.protocol": "sasl_ssl", "sasl.mechanism": "PLAIN", "sasl.username": "me", "sasl.password": "a=b #c"}
	for name, text := range map[string]string{
		"clean":            clean,
		"CRLF and a BOM":   "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(clean, "\n", "\r"),
		"no final newline": strings.TrimSpace(clean),
		"spaces":           strings.NewReplacer("sasl.username=", "\t sasl.username = ", "\n", " \n\n").Replace(clean),
		"letter case":      strings.NewReplacer("sasl.username", "SASL.Username", "PLAIN", "plain").Replace(clean),
		"plural":           strings.ReplaceAll(clean, "mechanism", "mechanisms"),
		"shared with kcat": "# ours\nbootstrap.servers=elsewhere.invalid\nkcat.x=1\n" + clean,
	} {
		got, err := readSettings(config.Kafka{PropertiesFile: writeFile(t, text)})
		if err != nil || !maps.Equal(got.properties, want) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

func TestBadPropertiesNameTheCauseAndNoSecret(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		`sasl.jaas.config=x required password="hunter2";`:        "write sasl.username and sasl.password",
		"ssl.truststore.password=hunter2":                        "write ssl.ca.location",
		"ssl.keystore.location=/etc/client.JKS":                  "PKCS#12",
		"sasl.mechanism=AWS_MSK_IAM":                             "_MSK_IAM_REGION",
		"\nhunter2":                                              "line 2: expected",
		"":                                                       "is empty",
		"security.protocol=ssl sasl.password=hunter2":            "another property",
		"sasl.username=me # production":                          "followed by a comment",
		"hunter2==":                                              "line 1: expected",
		"sasl.password: hunter2":                                 "key=value",
		`sasl.password="hunter2"`:                                "in quotes",
		"enable.auto.commit=true":                                "always false",
		"allow.auto.create.topics=true":                          "always false",
		"isolation.level=read_committed":                         "high watermark",
		"go.events.channel.enable=true":                          "does not apply",
		"sasl.pasword=hunter2":                                   `No such configuration property: "sasl.pasword"`,
		"security.protocol=tls":                                  `Invalid value "tls"`,
		"sasl.password=hunter2":                                  "security.protocol is not sasl_ssl",
		"ssl.ca.location=/etc/ca.pem":                            "security.protocol is not ssl",
		"security.protocol=ssl\nssl.ca.location=/absent":         "ssl.ca.location failed",
		"security.protocol=ssl\nssl.key.pem=hunter2":             "ssl.key.pem failed",
		"security.protocol=sasl_ssl\nsasl.mechanism=oauthbearer": "method=oidc",
		"security.protocol=sasl_ssl\nsasl.mechanism=PLAIN":       "sasl.username and sasl.password must be set",
	} {
		cfg := config.Kafka{Prefix: "LAG_KAFKA", PropertiesFile: writeFile(t, text)}
		_, err := NewClusters([]config.Kafka{cfg}, collector.Scope{}, testInterval, slog.New(slog.DiscardHandler))
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "LAG_KAFKA_PROPERTIES_FILE") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
