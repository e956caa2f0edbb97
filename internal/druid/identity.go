package druid

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"lag-exporter/internal/config"
	"lag-exporter/snapshot"
)

const dialTimeout = 5 * time.Second

// identity is what the settings' files hold at one moment.
type identity struct {
	password string
	tls      *tls.Config
}

func loadIdentity(cfg config.Druid) (*identity, error) {
	password, err := cfg.Password.Or(cfg.PasswordFile)
	if err != nil {
		return nil, fmt.Errorf("LAG_DRUID_PASSWORD_FILE: %w", err)
	}
	tlsConfig, err := loadTLS(cfg)
	return &identity{password, tlsConfig}, err
}

// loadTLS reads the authorities and the client certificate. It leaves ServerName to the caller.
func loadTLS(cfg config.Druid) (*tls.Config, error) {
	tlsConfig := &tls.Config{}
	if cfg.CAFile != "" {
		authorities, err := config.ReadText(cfg.CAFile)
		if err != nil {
			return nil, fmt.Errorf("LAG_DRUID_CA_FILE: %w", err)
		}
		if tlsConfig.RootCAs = x509.NewCertPool(); !tlsConfig.RootCAs.AppendCertsFromPEM([]byte(authorities)) {
			return nil, fmt.Errorf("LAG_DRUID_CA_FILE: %s holds no PEM certificate; a Java truststore must be exported with keytool -rfc", cfg.CAFile)
		}
	}
	if cfg.CertFile != "" {
		certificate, err := config.ReadText(cfg.CertFile)
		if err != nil {
			return nil, fmt.Errorf("LAG_DRUID_CERT_FILE: %w", err)
		}
		key, err := config.ReadText(cfg.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("LAG_DRUID_KEY_FILE: %w", err)
		}
		pair, err := tls.X509KeyPair([]byte(certificate), []byte(key))
		if err != nil {
			return nil, fmt.Errorf("LAG_DRUID_CERT_FILE and LAG_DRUID_KEY_FILE are not a PEM certificate and its unencrypted key: %w", err)
		}
		tlsConfig.Certificates = []tls.Certificate{pair}
	}
	return tlsConfig, nil
}

// newTransport expects serverName in every certificate, or the host if that is empty.
func (c *client) newTransport(serverName string) *http.Transport {
	return &http.Transport{
		DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext,
		DialTLSContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: 2 * dialTimeout}, Config: c.identity.Load().tls.Clone()}
			dialer.Config.ServerName = serverName
			return dialer.DialContext(ctx, network, address)
		},
		// An idle connection costs two goroutines and its buffers, so thousands of tasks do not each keep one.
		MaxIdleConns: 256, MaxIdleConnsPerHost: 64, IdleConnTimeout: 90 * time.Second,
		ReadBufferSize: 2048, WriteBufferSize: 1024, MaxResponseHeaderBytes: 64 << 10,
	}
}

// send accepts a certificate for the host or for the server name, since one cluster often has a Router with a name of
// its own and tasks on pod IPs. hostFits remembers which of the two to try first.
func (c *client) send(req *http.Request, hostFits *atomic.Bool) (*http.Response, error) {
	if c.settings.ServerName == "" || req.URL.Scheme != "https" {
		return c.byHost.RoundTrip(req)
	}
	try := func(byHost bool) (*http.Response, error) {
		if byHost {
			return c.byHost.RoundTrip(req)
		}
		// Jetty refuses a Host header that its certificate does not cover.
		named := req.Clone(req.Context())
		named.Host = c.settings.ServerName
		return c.byServerName.RoundTrip(named)
	}
	first := hostFits.Load()
	resp, err := try(first)
	if _, unverified := errors.AsType[*tls.CertificateVerificationError](err); !unverified {
		return resp, err
	}
	resp, second := try(!first)
	if _, wrongName := errors.AsType[x509.HostnameError](second); wrongName {
		return nil, err
	}
	hostFits.Store(!first)
	return resp, second
}

// tlsFault names the setting behind a failed handshake. It is nil for any other error.
func tlsFault(err error) error {
	_, wrongName := errors.AsType[x509.HostnameError](err)
	_, unknownAuthority := errors.AsType[x509.UnknownAuthorityError](err)
	_, invalid := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	alert, _ := errors.AsType[*net.OpError](err)
	switch {
	case wrongName:
		return snapshot.Faultf(snapshot.TLS, "%w; set LAG_DRUID_SERVER_NAME to a name in the certificate", err)
	case unknownAuthority:
		return snapshot.Faultf(snapshot.TLS, "%w; set LAG_DRUID_CA_FILE to the authority that signed it", err)
	case invalid:
		return snapshot.Faultf(snapshot.TLS, "%w", err)
	case notTLS:
		return snapshot.Faultf(snapshot.TLS, "the port does not speak TLS; check the scheme and port in LAG_DRUID_URL")
	case alert != nil && alert.Op == "remote error":
		return snapshot.Faultf(snapshot.TLS, "%w; if Druid asks for a client certificate, check LAG_DRUID_CERT_FILE and LAG_DRUID_KEY_FILE", err)
	}
	return nil
}
