//go:build e2e

package rig

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"path/filepath"
	"testing"
	"time"
)

// KeyStorePassword opens the files that Certificate.KeyStore writes.
const KeyStorePassword = "key-store-password"

// Certificate is a certificate and its PKCS #8 key, in PEM files.
type Certificate struct {
	CertFile, KeyFile string
	parsed            *x509.Certificate
	key               *rsa.PrivateKey
}

// CA is a private certificate authority.
type CA struct{ Certificate }

// NewCA makes an authority that nothing else trusts.
func NewCA(t testing.TB) *CA {
	t.Helper()
	return &CA{sign(t, nil, &x509.Certificate{
		Subject: pkix.Name{CommonName: "lag-exporter test CA"}, KeyUsage: x509.KeyUsageCertSign, IsCA: true,
	})}
}

// Issue makes a certificate, for a server or a client, that is valid for the name and for 127.0.0.1.
func (ca *CA) Issue(t testing.TB, name string) Certificate {
	t.Helper()
	return sign(t, &ca.Certificate, &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage:    x509.KeyUsageDigitalSignature | x509.KeyUsageKeyEncipherment,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	})
}

// ClientConfig trusts this authority alone.
func (ca *CA) ClientConfig() *tls.Config {
	roots := x509.NewCertPool()
	roots.AddCert(ca.parsed)
	return &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
}

// KeyStore writes the certificate and key as a PKCS #12 file for Java, under the alias "key", and returns its path.
func (c Certificate) KeyStore(t testing.TB) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "keystore.p12")
	Output(t, Command{Name: "openssl", Args: []string{
		"openssl", "pkcs12", "-export", "-name", "key", "-in", c.CertFile, "-inkey", c.KeyFile, "-out", path,
		"-passout", "pass:" + KeyStorePassword,
	}})
	return path
}

// sign gives the template a new key. Without an issuer the certificate signs itself.
func sign(t testing.TB, issuer *Certificate, template *x509.Certificate) Certificate {
	t.Helper()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	Must(t, err)
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	template.BasicConstraintsValid = true
	if issuer == nil {
		issuer = &Certificate{parsed: template, key: key}
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, issuer.parsed, key.Public(), issuer.key)
	Must(t, err)
	parsed, err := x509.ParseCertificate(certDER)
	Must(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	Must(t, err)
	dir := t.TempDir()
	write := func(name, kind string, der []byte) string {
		return WriteFile(t, filepath.Join(dir, name), string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	return Certificate{write("cert.pem", "CERTIFICATE", certDER), write("key.pem", "PRIVATE KEY", keyDER), parsed, key}
}
