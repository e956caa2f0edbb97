package kafka

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"lag-exporter/collector"
	"lag-exporter/internal/sim/fakekafka"
	"lag-exporter/snapshot"
)

// expectHealth waits until the check that the cluster answers fails for that reason and with that hint, or passes.
func expectHealth(t *testing.T, c *cluster, reason snapshot.Reason, hint string) {
	t.Helper()
	eventually(t, func(ctx context.Context) error {
		_, err := c.Describe(ctx, nil)
		if snapshot.ReasonOf(err) != reason || !strings.Contains(fmt.Sprint(err), hint) {
			return fmt.Errorf("got %q (%w), want %q with %q", snapshot.ReasonOf(err), err, reason, hint)
		}
		return nil
	})
}

func allowAll(resource kmsg.ACLResourceType, operation kmsg.ACLOperation) kfake.ACL {
	return kfake.ACL{Resource: resource, Name: "*", Pattern: kmsg.ACLResourcePatternTypeLiteral, Operation: operation, Allow: true}
}

func TestWrongPasswordIsNamedAndItsRotationPickedUp(t *testing.T) {
	t.Parallel()
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		t.Run(mechanism, func(t *testing.T) {
			t.Parallel()
			fake := startFake(t, fakekafka.Options{Users: []kfake.Opt{kfake.User(mechanism, "me", "right")}})
			cfg := configFor(fake)
			cfg.SecurityProtocol, cfg.SaslMechanism, cfg.SaslUsername = "SASL_PLAINTEXT", mechanism, "me"
			cfg.SaslPasswordFile = writeFile(t, "wrong\n")
			clusters := open(t, collector.Scope{}, cfg)
			if ours, other := clusters.Protocol("default"), clusters.Protocol("spec:9092"); ours != "sasl_plaintext" || other != "plaintext" {
				t.Errorf("the protocols are %s and %s", ours, other)
			}
			c := clusters.configured[0]
			expectHealth(t, c, snapshot.Authentication, "password")
			must(t, os.WriteFile(cfg.SaslPasswordFile, []byte("right\r\n"), 0o600))
			expectHealth(t, c, "", "")

			must(t, os.WriteFile(cfg.SaslPasswordFile, nil, 0o600))
			if c.loadSettings() == nil || c.settings.Load().properties["sasl.password"] != "right" {
				t.Error("a half-written file replaced the working password")
			}
		})
	}
}

func TestMissingACLs(t *testing.T) {
	t.Parallel()
	fake := startFake(t, fakekafka.Options{Users: []kfake.Opt{
		kfake.User("PLAIN", "nothing", "secret"),
		kfake.User("PLAIN", "describer", "secret",
			allowAll(kmsg.ACLResourceTypeTopic, kmsg.ACLOperationDescribe), allowAll(kmsg.ACLResourceTypeGroup, kmsg.ACLOperationDescribe)),
	}})
	must(t, fake.CreateTopic("orders", 1))
	must(t, fake.Append("orders", 5))
	must(t, fake.Commit("app", "orders", 1))
	as := func(user string, named ...string) *Clusters {
		cfg := configFor(fake)
		cfg.SecurityProtocol, cfg.SaslMechanism, cfg.SaslUsername, cfg.SaslPassword = "sasl_plaintext", "PLAIN", user, "secret"
		cfg.Groups = named
		return open(t, collector.Scope{}, cfg)
	}
	denied := func(err error, hint string) bool {
		return snapshot.ReasonOf(err) == snapshot.Authorization && strings.Contains(err.Error(), hint)
	}

	blind := as("nothing").groups[0]
	eventually(t, func(ctx context.Context) error {
		if _, err := blind.Discover(ctx); !denied(err, "no group is visible") {
			return fmt.Errorf("got %w", err)
		}
		return nil
	})
	nothing := as("nothing", "app")
	if topic := describe(t, nothing.configured[0], "orders"); !denied(topic.Err, "Describe ACL on the topic") {
		t.Errorf("got %+v", topic)
	}
	awaitGroups(t, nothing.groups[0], func(groups map[string]outcome) bool {
		return denied(groups["app"].err, "Describe ACL on the group") && !groups["app"].Missing
	})

	describer := as("describer")
	c := describer.configured[0]
	if topic := describe(t, c, "orders"); topic.Err != nil || topic.Retention.Known {
		t.Errorf("got %+v", topic)
	}
	expectOffsets(t, c, "orders", collector.AtEnd, 5)
	awaitGroups(t, describer.groups[0], allRead(1))
	eventually(t, func(ctx context.Context) error {
		if _, err := c.OnlyMarkers(ctx, "orders", 0, 4, 5); !denied(err, "Read ACL") {
			return fmt.Errorf("got %w", err)
		}
		return nil
	})
}

// selfSigned returns a certificate for loopback, and the same with its key as PEM.
func selfSigned(t *testing.T) (tls.Certificate, []byte) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	template.Subject.CommonName = rand.Text()
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...)
	pair, err := tls.X509KeyPair(text, text)
	must(t, err)
	return pair, text
}

func TestTLSFailuresAreNamedAndRotatedCertificatesPickedUp(t *testing.T) {
	t.Parallel()
	server, serverPEM := selfSigned(t)
	client, clientPEM := selfSigned(t)
	_, strangerPEM := selfSigned(t)
	trusted := x509.NewCertPool()
	trusted.AddCert(client.Leaf)
	fake := startFake(t, fakekafka.Options{
		TLS: &tls.Config{Certificates: []tls.Certificate{server}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: trusted},
	})
	ca, own := writeFile(t, string(strangerPEM)), writeFile(t, string(strangerPEM))
	cfg := configFor(fake)
	cfg.PropertiesFile = writeFile(t, fmt.Sprintf("security.protocol=ssl\nssl.ca.location=%s\nssl.certificate.location=%s\nssl.key.location=%[2]s\n", ca, own))
	c := open(t, collector.Scope{}, cfg).configured[0]
	expectHealth(t, c, snapshot.TLS, "certificate verify failed")
	must(t, os.WriteFile(ca, serverPEM, 0o600))
	expectHealth(t, c, snapshot.TLS, "alert")
	must(t, os.WriteFile(own, clientPEM, 0o600))
	expectHealth(t, c, "", "")

	expectHealth(t, open(t, collector.Scope{}, configFor(fake)).configured[0], snapshot.Unreachable, "security.protocol")
}

func TestUnusableTokenReplyIsNamedButNotQuoted(t *testing.T) {
	t.Parallel()
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprint(w, `{"id_token":"eyJhbGciOiJub25lIn0.e30.c2VjcmV0"}`)
	}))
	t.Cleanup(issuer.Close)
	cfg := configFor(startFake(t, fakekafka.Options{Brokers: 1}))
	cfg.SecurityProtocol, cfg.SaslMechanism, cfg.OauthClientSecret = "sasl_plaintext", "OAUTHBEARER", "secret"
	cfg.PropertiesFile = writeFile(t, "sasl.oauthbearer.method=oidc\nsasl.oauthbearer.client.id=me\nsasl.oauthbearer.token.endpoint.url="+issuer.URL)
	expectHealth(t, open(t, collector.Scope{}, cfg).configured[0], snapshot.Authentication, `{"id_token":"<token>"}`)
}

func TestMSKTokenReachesTheBroker(t *testing.T) {
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": "AKIDEXAMPLE", "AWS_SECRET_ACCESS_KEY": "dummy", "AWS_EC2_METADATA_DISABLED": "true", "AWS_PROFILE": "",
		"AWS_ENDPOINT_URL": "http://127.0.0.1:1", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		t.Setenv(name, value)
	}
	fake := startFake(t, fakekafka.Options{Brokers: 1})
	var token atomic.Value
	fake.Fake.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
		fake.Fake.KeepControl()
		login, isLogin := request.(*kmsg.SASLAuthenticateRequest)
		if isLogin {
			_, bearer, _ := strings.Cut(string(login.SASLAuthBytes), "auth=Bearer ")
			token.Store(strings.TrimRight(bearer, "\x01"))
		}
		return request.ResponseKind(), nil, isLogin || request.Key() == int16(kmsg.SASLHandshake)
	})
	cfg := configFor(fake)
	cfg.SecurityProtocol, cfg.MskIamRegion = "sasl_plaintext", "eu-west-1"
	expectHealth(t, open(t, collector.Scope{}, cfg).configured[0], "", "")
	signed, err := base64.RawURLEncoding.DecodeString(token.Load().(string))
	must(t, err)
	for _, want := range []string{"kafka.eu-west-1.amazonaws.com", "kafka-cluster%3AConnect", "AKIDEXAMPLE", "X-Amz-Signature="} {
		if !strings.Contains(string(signed), want) {
			t.Errorf("%s lacks %s", signed, want)
		}
	}
}
