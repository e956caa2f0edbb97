package druid

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

const dialTimeout = 5 * time.Second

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
