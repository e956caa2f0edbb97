package doctor

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"lag-exporter/internal/report"
	"lag-exporter/snapshot"
)

const (
	// probeTimeout bounds all three stages of one address.
	probeTimeout = 2 * time.Second
	hangUpWait   = 300 * time.Millisecond
)

// The stages, which are also the names of their steps.
const (
	stageDNS = "DNS"
	stageTCP = "TCP"
	stageTLS = "TLS"
)

// endpoint is an address, and then how far a connection to it got.
type endpoint struct {
	address string
	tryTLS  bool
	// failedAt is the stage that err comes from.
	failedAt    string
	err         error
	certificate *x509.Certificate
}

func endpoints(addresses []string, tryTLS bool) []endpoint {
	all := make([]endpoint, len(addresses))
	for i, address := range addresses {
		all[i] = endpoint{address: address, tryTLS: tryTLS}
	}
	return all
}

func probe(ctx context.Context, all []endpoint) []endpoint {
	var group errgroup.Group
	group.SetLimit(256)
	for i := range all {
		group.Go(func() error {
			all[i].failedAt, all[i].err = all[i].connect(ctx)
			return nil
		})
	}
	_ = group.Wait() // Each failure is in its endpoint.
	return all
}

var errSeenEnough = errors.New("the certificate has been seen")

func (e *endpoint) connect(ctx context.Context) (failedAt string, err error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", e.address)
	if unresolved, ok := errors.AsType[*net.DNSError](err); ok {
		return stageDNS, unresolved
	} else if err != nil {
		return stageTCP, err
	}
	defer conn.Close()
	// None of these servers speaks first, so all that a read can bring is a hang-up.
	_ = conn.SetReadDeadline(time.Now().Add(hangUpWait))
	if _, err := conn.Read(make([]byte, 1)); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		return stageTCP, fmt.Errorf("%s hangs up at once, as a proxy or port mapping does with nothing behind it", e.address)
	}
	_ = conn.SetReadDeadline(time.Time{})
	if !e.tryTLS {
		return "", nil
	}
	// The adapter decides whom to trust. This only looks at the certificate, and hangs up before the handshake ends.
	host, _, _ := net.SplitHostPort(e.address)
	err = tls.Client(conn, &tls.Config{ServerName: host, InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
		e.certificate = state.PeerCertificates[0]
		return errSeenEnough
	}}).HandshakeContext(ctx)
	if e.certificate == nil {
		return stageTLS, fmt.Errorf("%s does not speak TLS: %w", e.address, err)
	}
	return "", nil
}

// reach adds the DNS and TCP steps for addresses that the setting holds, and returns those that accept connections.
func (w *walk) reach(all []endpoint, setting string) []endpoint {
	all = w.sift(all, stageDNS, "resolve", "Correct the host name in "+setting+", or run the exporter where that name is known.")
	return w.sift(all, stageTCP, "accept connections", "Check the port in "+setting+", that the server is up, and any firewall or network policy on the way.")
}

// sift adds a stage's step, and returns the addresses that passed it. One that fails is only a warning while others work.
func (w *walk) sift(all []endpoint, stage, verb, fix string) (passed []endpoint) {
	var failures []error
	for _, e := range all {
		if e.failedAt == stage {
			failures = append(failures, e.err)
		} else {
			passed = append(passed, e)
		}
	}
	switch {
	case len(all) == 0:
	case len(failures) == 0:
		w.pass(stage, "%d of %d addresses %s", len(all), len(all), verb)
	case len(passed) > 0 || w.upstream.Problem == nil:
		w.add(stage, Warned, failures[0].Error()+andMore(len(failures)-1), fix)
		if len(passed) == 0 {
			return all // The adapter got through, so the probe was only too impatient.
		}
	default:
		w.add(stage, Failed, failures[0].Error()+andMore(len(failures)-1), fix)
	}
	return passed
}

// expiresSoon is the warning that a certificate gets.
const expiresSoon = 14 * 24 * time.Hour

// secure adds the TLS step for addresses that should speak it. noTLS and untrusted are the fixes for its two failures.
func (w *walk) secure(all []endpoint, noTLS, untrusted string) bool {
	var first *x509.Certificate
	for _, e := range all {
		if e.certificate != nil && (first == nil || e.certificate.NotAfter.Before(first.NotAfter)) {
			first = e.certificate
		}
	}
	switch {
	case first == nil && w.upstream.Problem != nil && all[0].err != nil:
		w.add(stageTLS, Failed, all[0].err.Error(), noTLS)
		return false
	case w.failsFor(stageTLS, strings.TrimSpace(untrusted+" "+describe(first)), snapshot.TLS):
		return false
	case first != nil && time.Until(first.NotAfter) < expiresSoon:
		w.add(stageTLS, Warned, describe(first), "Renew it: it has "+report.Duration(time.Until(first.NotAfter))+" left.")
	case first != nil:
		w.pass(stageTLS, "%s", describe(first))
	}
	return true
}

func describe(c *x509.Certificate) string {
	if c == nil {
		return ""
	}
	names := c.DNSNames
	for _, ip := range c.IPAddresses {
		names = append(names, ip.String())
	}
	shown := min(len(names), 4)
	return fmt.Sprintf("The server's certificate is for [%s]%s, issued by [%s], valid until %s.",
		strings.Join(names[:shown], " "), andMore(len(names)-shown), c.Issuer, c.NotAfter.UTC().Format(time.DateOnly))
}
