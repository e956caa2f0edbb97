package kafka

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"strings"
	"time"

	"lag-exporter/internal/config"
)

// settings are what a handle is opened with. A handle is replaced when its cluster's settings are.
type settings struct {
	properties properties
	// files sums the certificates and keys that the properties name, which librdkafka reads only once.
	files [sha256.Size]byte
}

// watchSettings picks up rotated files. A rotation that is broken or half done leaves the working settings in place.
func (c *cluster) watchSettings() {
	ticker := time.NewTicker(c.interval)
	defer ticker.Stop()
	var logged string
	for {
		select {
		case <-ticker.C:
		case <-c.running.Done():
			return
		}
		before := c.settings.Load()
		if err := c.loadSettings(); err != nil && err.Error() != logged {
			logged = err.Error()
			c.log.Warn("Kafka settings changed but cannot be used; keeping the old ones", "stream_cluster", c.cfg.Name, "err", err)
		} else if c.settings.Load() != before {
			logged = ""
			c.log.Info("Kafka settings changed; reconnecting", "stream_cluster", c.cfg.Name)
		}
	}
}

// loadSettings reads the files, and takes them into use if they changed and librdkafka accepts them.
func (c *cluster) loadSettings() error {
	fresh, err := readSettings(c.cfg)
	if err != nil {
		return err
	}
	if old := c.settings.Load(); old.files == fresh.files && maps.Equal(old.properties, fresh.properties) {
		return nil
	}
	trial, err := openHandle(c, fresh, properties{"bootstrap.servers": ""})
	if err != nil {
		if strings.Contains(err.Error(), "GSSAPI") {
			err = errors.New("sasl.mechanism is GSSAPI or unset, and Kerberos needs a build with -tags dynamic (see docs/kafka-auth.md)")
		}
		return fmt.Errorf("%s_PROPERTIES_FILE or a %[1]s_ variable: %w", c.cfg.Prefix, err)
	}
	c.untilClosed(trial.close)
	c.settings.Store(fresh)
	return nil
}

// mostSummed is how much of a certificate, key or revocation list is watched for a change.
const mostSummed = 16 << 20

func readSettings(cfg config.Kafka) (*settings, error) {
	p := properties{}
	if cfg.PropertiesFile != "" {
		text, err := config.ReadText(cfg.PropertiesFile)
		if err == nil {
			p, err = parseProperties(text)
		}
		if err != nil {
			return nil, fmt.Errorf("%s_PROPERTIES_FILE: %w", cfg.Prefix, err)
		}
	}
	for _, variable := range []struct {
		key   string
		value config.Secret
		file  string
	}{
		{"security.protocol", config.Secret(cfg.SecurityProtocol), ""},
		{"sasl.mechanism", config.Secret(cfg.SaslMechanism), ""},
		{"sasl.username", config.Secret(cfg.SaslUsername), ""},
		{"sasl.password", cfg.SaslPassword, cfg.SaslPasswordFile},
		{"sasl.oauthbearer.client.secret", cfg.OauthClientSecret, cfg.OauthClientSecretFile},
		{"ssl.key.password", cfg.SslKeyPassword, cfg.SslKeyPasswordFile},
	} {
		value, err := variable.value.Or(variable.file)
		if err != nil {
			return nil, err
		}
		if value != "" {
			p[variable.key] = value
		}
	}
	if err := p.completeAuth(cfg); err != nil {
		return nil, err
	}
	sum := sha256.New()
	for _, key := range []string{"ssl.ca.location", "ssl.certificate.location", "ssl.key.location", "ssl.keystore.location", "ssl.crl.location"} {
		// What cannot be read is a directory or "probe", or else librdkafka says what is wrong with it.
		if file, err := os.Open(p[key]); err == nil {
			_, _ = io.CopyN(sum, file, mostSummed)
			file.Close()
		}
	}
	return &settings{properties: p, files: [sha256.Size]byte(sum.Sum(nil))}, nil
}

// completeAuth refuses the combinations with which librdkafka would quietly connect without credentials, or wait for ever.
func (p properties) completeAuth(cfg config.Kafka) error {
	if cfg.MskIamRegion != "" {
		p["security.protocol"] = cmp.Or(p["security.protocol"], "sasl_ssl")
		p["sasl.mechanism"] = cmp.Or(p["sasl.mechanism"], "OAUTHBEARER")
	}
	protocol, mechanism := strings.ToLower(p["security.protocol"]), strings.ToUpper(p["sasl.mechanism"])
	if mechanism != "" {
		p["sasl.mechanism"] = mechanism
	}
	oidc := strings.EqualFold(p["sasl.oauthbearer.method"], "oidc")
	var problem string
	switch {
	case !strings.HasPrefix(protocol, "sasl") && mechanism+p["sasl.username"]+p["sasl.password"] != "":
		problem = "SASL is set up, but security.protocol is not sasl_ssl or sasl_plaintext"
	case !strings.HasSuffix(protocol, "ssl") && p["ssl.ca.location"]+p["ssl.certificate.location"]+p["ssl.keystore.location"] != "":
		problem = "a certificate is named, but security.protocol is not ssl or sasl_ssl"
	case cfg.MskIamRegion != "" && (mechanism != "OAUTHBEARER" || oidc):
		problem = cfg.Prefix + "_MSK_IAM_REGION is set beside another SASL mechanism; keep one"
	case mechanism == "OAUTHBEARER" && !oidc && cfg.MskIamRegion == "":
		problem = "OAUTHBEARER needs sasl.oauthbearer.method=oidc, or " + cfg.Prefix + "_MSK_IAM_REGION"
	default:
		return nil
	}
	return fmt.Errorf("%s_PROPERTIES_FILE or a %[1]s_ variable: %s", cfg.Prefix, problem)
}
