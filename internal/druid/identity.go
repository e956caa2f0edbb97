package druid

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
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
	tlsConfig, err := TLSConfig(cfg)
	return &identity{password, tlsConfig}, err
}

// TLSConfig reads the authorities and the client certificate. It leaves ServerName to the caller.
func TLSConfig(cfg config.Druid) (*tls.Config, error) {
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

// dialTLS accepts a certificate for the host or for the server name: one cluster often has a Router with a name of its
// own and tasks on pod IPs. The likelier name goes first.
func (c *client) dialTLS(ctx context.Context, network, address string) (net.Conn, error) {
	dial := func(name string) (net.Conn, error) {
		dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: 2 * dialTimeout}, Config: c.identity.Load().tls.Clone()}
		dialer.Config.ServerName = name
		return dialer.DialContext(ctx, network, address)
	}
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	if c.settings.ServerName == "" {
		return dial(host)
	}
	first, second := host, c.settings.ServerName
	if net.ParseIP(host) != nil {
		first, second = second, first
	}
	conn, err := dial(first)
	if _, wrongName := errors.AsType[x509.HostnameError](err); wrongName {
		return dial(second)
	}
	return conn, err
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
