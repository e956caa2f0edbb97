//go:build e2e

package storm

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"lag-exporter/e2e/rig"
)

const isolatedVariable = "LAG_E2E_ISOLATED"

// isolated reports whether this process has only loopback. If not, it runs the test again in a network namespace that
// has, because Storm binds wildcard addresses.
func isolated(t *testing.T) bool {
	t.Helper()
	if os.Getenv(isolatedVariable) != "" {
		rig.Output(t, rig.Command{Name: "ip", Args: []string{"ip", "link", "set", "lo", "up"}})
		return true
	}
	inner := exec.CommandContext(t.Context(), "unshare", append([]string{"--map-root-user", "--net"}, os.Args...)...)
	inner.Env = append(os.Environ(), isolatedVariable+"=1", "LAG_E2E_BINARY="+rig.ExporterBinary(t))
	inner.Stdout, inner.Stderr = t.Output(), t.Output()
	inner.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	rig.Must(t, inner.Run())
	return false
}

// cluster is Storm, with the ZooKeeper and Kafka that it talks to.
type cluster struct {
	kafka            *rig.Kafka
	zooKeeper, storm *rig.Process
	zooKeeperAddress string
	folder           string
	commands         sync.Mutex
}

func startCluster(t *testing.T) *cluster {
	t.Helper()
	port, data := rig.FreePort(t), t.TempDir()
	c := &cluster{folder: t.TempDir(), zooKeeperAddress: rig.Address(port)}
	jars := rig.Installed(t, "storm", "lib") + "/*"
	host, err := os.Hostname()
	rig.Must(t, err)
	hosts := rig.WriteFile(t, filepath.Join(c.folder, "hosts"), "127.0.0.1 localhost "+host+"\n")
	java := func(args ...string) []string {
		return slices.Concat([]string{"java"}, rig.JVMFlags(512),
			[]string{"-Djdk.net.hosts.file=" + hosts, "-Djava.io.tmpdir=" + c.folder, "-cp", c.folder + ":" + jars}, args)
	}
	c.zooKeeper = rig.LaunchProcess(t, rig.Command{
		Name: "zookeeper",
		Args: java("org.apache.storm.shade.org.apache.zookeeper.server.ZooKeeperServerMain",
			rig.WriteProperties(t, filepath.Join(data, "zoo.cfg"), map[string]string{
				"dataDir": data, "clientPortAddress": "127.0.0.1", "clientPort": strconv.Itoa(port), "maxClientCnxns": "0",
				"maxSessionTimeout": "600000", "admin.enableServer": "false", "forceSync": "no", "preAllocSize": "1024",
			})),
		Ready: func() error {
			conn, err := net.Dial("tcp", c.zooKeeperAddress)
			if err != nil {
				return err
			}
			return conn.Close()
		},
	})
	rig.Output(t, rig.Command{Name: "javac", Args: []string{
		"javac", "-J-XX:TieredStopAtLevel=1", "-proc:none", "-cp", jars, "-d", c.folder, rig.RepoPath("e2e", "storm", "testdata", "Topologies.java"),
	}})
	c.kafka = rig.StartKafka(t, rig.KafkaOptions{})
	c.zooKeeper.WaitReady(t)
	c.storm = rig.LaunchProcess(t, rig.Command{Name: "storm", Args: java("Topologies", c.folder, strconv.Itoa(port), c.kafka.Bootstrap)})
	return c
}

// do has Topologies.java carry out a command.
func (c *cluster) do(t *testing.T, words ...string) {
	t.Helper()
	c.commands.Lock()
	defer c.commands.Unlock()
	line, path := strings.Join(words, " "), filepath.Join(c.folder, "command")
	rig.Must(t, os.Rename(rig.WriteFile(t, path+".new", line), path))
	rig.Eventually(t, line, func() error {
		if !c.storm.Running() {
			t.Fatal("Storm has ended")
		}
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			return errors.New("not done yet")
		}
		return nil
	})
}

// spoil makes tuples fail or hang, as Topologies.java describes, until the returned function is called.
func (c *cluster) spoil(t *testing.T, what string) (heal func()) {
	t.Helper()
	path := rig.WriteFile(t, filepath.Join(c.folder, what), "")
	return func() { rig.Must(t, os.Remove(path)) }
}
