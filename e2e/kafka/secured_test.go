//go:build e2e

package kafka_test

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"lag-exporter/e2e/rig"
)

const upstreamUp = "lag_exporter_upstream_up"

// security is a CA and a token issuer, and the listeners that trust them.
type security struct {
	ca     *rig.CA
	signer *rsa.PrivateKey
	tokens atomic.Int32
}

func newSecurity(t *testing.T) *security {
	signer, err := rsa.GenerateKey(rand.Reader, 2048)
	rig.Must(t, err)
	return &security{ca: rig.NewCA(t), signer: signer}
}

func base64URL(data []byte) string { return base64.RawURLEncoding.EncodeToString(data) }

func (s *security) options(t *testing.T) rig.KafkaOptions {
	keys := "file://" + rig.WriteFile(t, filepath.Join(t.TempDir(), "jwks.json"),
		fmt.Sprintf(`{"keys":[{"kty":"RSA","kid":"only","alg":"RS256","e":"AQAB","n":%q}]}`, base64URL(s.signer.N.Bytes())))
	const security = "org.apache.kafka.common.security."
	return rig.KafkaOptions{
		Brokers:    3,
		Listeners:  map[string]string{"SASL": "SASL_SSL", "MTLS": "SSL"},
		FormatArgs: []string{"--add-scram", "SCRAM-SHA-512=[name=exporter,password=right]", "--add-scram", "SCRAM-SHA-512=[name=nobody,password=right]"},
		JVMFlags:   []string{"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls=" + keys},
		Properties: map[string]string{
			"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
			"super.users":           "User:ANONYMOUS",

			"ssl.keystore.type": "PKCS12", "ssl.keystore.location": s.ca.Issue(t, "broker").KeyStore(t), "ssl.keystore.password": rig.KeyStorePassword,
			"ssl.truststore.type": "PEM", "ssl.truststore.location": s.ca.CertFile,
			"listener.name.mtls.ssl.client.auth": "required",
			"ssl.principal.mapping.rules":        "RULE:^CN=(.*)$/$1/",

			"listener.name.sasl.sasl.enabled.mechanisms":                        "SCRAM-SHA-512,PLAIN,OAUTHBEARER",
			"listener.name.sasl.scram-sha-512.sasl.jaas.config":                 security + "scram.ScramLoginModule required;",
			"listener.name.sasl.plain.sasl.jaas.config":                         security + `plain.PlainLoginModule required user_exporter="right";`,
			"listener.name.sasl.oauthbearer.sasl.jaas.config":                   security + "oauthbearer.OAuthBearerLoginModule required;",
			"listener.name.sasl.oauthbearer.sasl.server.callback.handler.class": security + "oauthbearer.OAuthBearerValidatorCallbackHandler",
			"listener.name.sasl.oauthbearer.connections.max.reauth.ms":          "3600000", // Ends a session with its token.
			"sasl.oauthbearer.jwks.endpoint.url":                                keys,
			"sasl.oauthbearer.expected.audience":                                "kafka",
			"sasl.oauthbearer.expected.issuer":                                  "test",
		},
	}
}

// issueToken is an OIDC token endpoint whose tokens last 15 seconds.
func (s *security) issueToken(w http.ResponseWriter, r *http.Request) {
	client, secret, _ := r.BasicAuth()
	if secret != "right" {
		http.Error(w, `{"error":"invalid_client"}`, http.StatusUnauthorized)
		return
	}
	now := time.Now().Unix()
	claims := fmt.Appendf(nil, `{"sub":%q,"aud":"kafka","iss":"test","iat":%d,"exp":%d}`, client, now, now+15)
	token := base64URL([]byte(`{"alg":"RS256","kid":"only"}`)) + "." + base64URL(claims)
	sum := sha256.Sum256([]byte(token))
	signature, err := rsa.SignPKCS1v15(nil, s.signer, crypto.SHA256, sum[:])
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	s.tokens.Add(1)
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"access_token":"%s.%s"}`, token, base64URL(signature))
}

func (s *security) test(t *testing.T, k *rig.Kafka) {
	// Exactly the ACLs of docs/kafka-auth.md.
	for _, acl := range []*kadm.ACLBuilder{
		kadm.NewACLs().Topics("*").Operations(kadm.OpDescribe, kadm.OpDescribeConfigs),
		kadm.NewACLs().Groups("*").Operations(kadm.OpDescribe),
	} {
		_, err := k.Admin.CreateACLs(rig.Context(t), acl.Allow("User:exporter").ResourcePatternType(kadm.ACLPatternLiteral))
		rig.Must(t, err)
	}
	start := func(t *testing.T, listener string, properties map[string]string, env ...string) *rig.Exporter {
		file := rig.WriteProperties(t, filepath.Join(t.TempDir(), "kcat.conf"),
			map[string]string{"security.protocol": "SASL_SSL", "ssl.ca.location": s.ca.CertFile}, properties)
		return rig.StartExporter(t, append(env, "LAG_INTERVAL=1s", "LAG_KAFKA_BROKERS="+k.Listener(listener), "LAG_KAFKA_PROPERTIES_FILE="+file)...)
	}

	for _, mechanism := range []string{"SCRAM-SHA-512", "PLAIN"} {
		t.Run(mechanism, func(t *testing.T) {
			password := rig.WriteFile(t, filepath.Join(t.TempDir(), "password"), "hunter2\n")
			e := start(t, "SASL", map[string]string{"sasl.mechanism": mechanism, "sasl.username": "exporter"}, "LAG_KAFKA_SASL_PASSWORD_FILE="+password)
			awaitDown(t, e, "authentication", "Authentication failed")
			rig.WriteFile(t, password, "right\n")
			awaitLag(t, e)
		})
	}
	t.Run("mTLS", func(t *testing.T) {
		own, good := rig.NewCA(t).Issue(t, "exporter"), s.ca.Issue(t, "exporter")
		e := start(t, "MTLS", map[string]string{"security.protocol": "SSL", "ssl.certificate.location": own.CertFile, "ssl.key.location": own.KeyFile})
		awaitDown(t, e, "tls", "certificate")
		rig.Must(t, errors.Join(os.Rename(good.CertFile, own.CertFile), os.Rename(good.KeyFile, own.KeyFile)))
		awaitLag(t, e)
	})
	t.Run("OIDC", func(t *testing.T) {
		issuer := httptest.NewServer(http.HandlerFunc(s.issueToken))
		defer issuer.Close()
		secret := rig.WriteFile(t, filepath.Join(t.TempDir(), "secret"), "hunter2")
		e := start(t, "SASL", map[string]string{
			"sasl.mechanism": "OAUTHBEARER", "sasl.oauthbearer.method": "oidc",
			"sasl.oauthbearer.client.id": "exporter", "sasl.oauthbearer.token.endpoint.url": issuer.URL,
		}, "LAG_KAFKA_OAUTH_CLIENT_SECRET_FILE="+secret)
		awaitDown(t, e, "authentication", "token")
		rig.WriteFile(t, secret, "right")
		awaitLag(t, e)
		expired, issued := float64(time.Now().Unix()+16), s.tokens.Load()
		rig.Eventually(t, "a reading after the first tokens expired", func() error {
			if at := e.Scrape(t).Select("stream_partition_reading_timestamp_seconds", "consumer", "memberless", "partition", "0").Sum(); at < expired {
				return errors.New("not yet")
			}
			return nil
		})
		t.Logf("%d tokens at first, %d later; the exporter logged:\n%s", issued, s.tokens.Load(), e.Log(t))
	})
	t.Run("MissingACL", func(t *testing.T) {
		nobody := map[string]string{"sasl.mechanism": "SCRAM-SHA-512", "sasl.username": "nobody", "sasl.password": "right"}
		awaitDown(t, start(t, "SASL", nobody), "authorization", "Describe ACL on the group")
	})
}

// awaitDown waits until the reason is on upstream_up and the cause in the log.
func awaitDown(t *testing.T, e *rig.Exporter, reason, cause string) {
	t.Helper()
	rig.EventuallyWithin(t, time.Minute, "a failure for "+reason, func() error {
		log := e.Log(t)
		if strings.Contains(log, "hunter2") {
			t.Fatalf("the secret is in the log:\n%s", log)
		}
		if !strings.Contains(log, cause) {
			return fmt.Errorf("the log lacks %q:\n%s", cause, log)
		}
		return e.Scrape(t).Select(upstreamUp, "reason", reason).Is(0)
	})
}

func awaitLag(t *testing.T, e *rig.Exporter) {
	t.Helper()
	rig.EventuallyWithin(t, time.Minute, "the lag and the retention", func() error {
		scrape := e.Scrape(t)
		return errors.Join(
			scrape.Select("stream_consumer_lag_records", "consumer", "memberless").Is(1448),
			scrape.Select("stream_consumer_retention_seconds", "consumer", "memberless").Is((7 * 24 * time.Hour).Seconds()),
			scrape.Select(upstreamUp).Is(1),
		)
	})
}
