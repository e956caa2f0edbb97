//go:build e2e

package rig

import (
	"testing"
	"time"
)

// Patience is how long a wait lasts before it fails. It is sized for a JVM that starts on a loaded machine.
const Patience = 4 * time.Minute

const pollPeriod = 250 * time.Millisecond

// Eventually waits until check returns nil, and fails the test with its last error after Patience.
func Eventually(t testing.TB, what string, check func() error) {
	t.Helper()
	EventuallyWithin(t, Patience, what, check)
}

// EventuallyWithin is Eventually with its own limit.
func EventuallyWithin(t testing.TB, limit time.Duration, what string, check func() error) {
	t.Helper()
	deadline := time.Now().Add(limit)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			t.Fatalf("waited %v for %s: %v", limit, what, err)
		}
		time.Sleep(pollPeriod)
	}
}

// Consistently fails the test as soon as check returns an error within the period.
func Consistently(t testing.TB, period time.Duration, what string, check func() error) {
	t.Helper()
	for start := time.Now(); time.Since(start) < period; time.Sleep(pollPeriod) {
		if err := check(); err != nil {
			t.Fatalf("%s held for only %v: %v", what, time.Since(start).Round(time.Millisecond), err)
		}
	}
}
