//go:build e2e

// Package rig starts real Kafka, Druid and Prometheus servers, and the built exporter, for the end-to-end suites.
//
// Everything listens on free loopback ports, so several rigs can run at once, and stops when the test that started it
// ends. To share a cluster, start it in a parent test and use it from subtests: each method takes the test to fail.
package rig

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Installed is the path of something that a script in e2e/install has put in place, such as ("kafka", "lib").
func Installed(t testing.TB, elem ...string) string {
	t.Helper()
	home := os.Getenv("LAG_E2E_HOME")
	if home == "" {
		cache, err := os.UserCacheDir()
		Must(t, err)
		home = filepath.Join(cache, "lag-exporter-e2e")
	}
	path := filepath.Join(home, filepath.Join(elem...))
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("%v: run the tests through e2e/run, which installs it", err)
	}
	return path
}

// RepoPath is the path of a file in this repository.
func RepoPath(elem ...string) string {
	_, thisFile, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(thisFile), "..", "..", filepath.Join(elem...))
}

// FreePort reserves a loopback TCP port until the test ends, also while its server is stopped. The port lies below
// the range that the kernel gives to outgoing connections, and holding the UDP port of the same number keeps other
// rigs off it.
func FreePort(t testing.TB) int {
	t.Helper()
	var config net.ListenConfig
	for range 1000 {
		port := 12000 + rand.IntN(20000)
		claim, err := config.ListenPacket(t.Context(), "udp", Address(port))
		if err != nil {
			continue
		}
		t.Cleanup(func() { _ = claim.Close() })
		if probe, err := config.Listen(t.Context(), "tcp", Address(port)); err == nil {
			Must(t, probe.Close())
			return port
		}
	}
	t.Fatal("found no free port")
	return 0
}

// Address is a port on loopback, as host:port.
func Address(port int) string {
	return "127.0.0.1:" + strconv.Itoa(port)
}

// WriteFile writes a file, with any missing folders, and returns its path.
func WriteFile(t testing.TB, path, content string) string {
	t.Helper()
	Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// WriteProperties writes a Java properties file and returns its path. Later layers override earlier ones.
func WriteProperties(t testing.TB, path string, layers ...map[string]string) string {
	t.Helper()
	merged := map[string]string{}
	for _, layer := range layers {
		maps.Copy(merged, layer)
	}
	var text strings.Builder
	for _, key := range slices.Sorted(maps.Keys(merged)) {
		fmt.Fprintf(&text, "%s=%s\n", key, merged[key])
	}
	return WriteFile(t, path, text.String())
}

// JVMFlags trade peak speed for a quick start and a small process. They suit Java 8 and later.
func JVMFlags(heapMiB int) []string {
	return []string{
		fmt.Sprintf("-Xmx%dm", heapMiB), "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData",
		"-XX:-PrintWarnings", "-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote",
		"-Duser.timezone=UTC", "-Dfile.encoding=UTF-8", "-Djava.net.preferIPv4Stack=true",
	}
}
