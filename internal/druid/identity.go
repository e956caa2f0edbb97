package druid

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"

	"lag-exporter/internal/config"
)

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
