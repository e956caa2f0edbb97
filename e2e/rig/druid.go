//go:build e2e

package rig

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// DruidOptions shapes a cluster, and any of them go together. The zero value is Druid 33 with ZooKeeper, a
// Coordinator that is also the Overlord, and a MiddleManager.
type DruidOptions struct {
	Failover bool // two Overlords apart from the Coordinator
	Router   bool
	Secure   bool // TLS only, from a private CA, and basic auth
	Slots    int  // tasks at once; 12 if 0

	Properties     map[string]string // override the rig's properties on every node, with the "druid." prefix
	JVMFlags       []string          // for every JVM, ZooKeeper and tasks included
	Env            []string          // likewise
	ExtraClasspath []string          // such as a Kafka interceptor

	// Java and Classpath replace the JDK on the PATH and the jars of Druid 33, to run another version.
	Java      string
	Classpath []string
}

// Druid is a cluster that can ingest. It has no Historical or Broker, so it cannot answer queries.
type Druid struct {
	ZooKeeper     *Process
	Coordinator   *DruidNode
	Overlords     []*DruidNode // just the Coordinator, without the Failover option
	MiddleManager *DruidNode
	Router        *DruidNode // nil without the Router option
	CA            *CA        // nil without the Secure option
	Admin         Client     // may do anything
	Reader        Client     // may only READ datasources, with the Secure option

	options DruidOptions
	dir     string
	scheme  string
}

// DruidNode is one Druid service.
type DruidNode struct {
	*Process
	URL string
}

const (
	overlordAPI = "/druid/indexer/v1"
	logConfig   = `<Configuration><Appenders><Console name="out"><PatternLayout pattern="%d{HH:mm:ss.SSS} %p %c{1} %m%n"/></Console></Appenders>
<Loggers><Root level="info"><AppenderRef ref="out"/></Root></Loggers></Configuration>`
)

// StartDruid starts a cluster and waits until it can run tasks.
func StartDruid(t testing.TB, options DruidOptions) *Druid {
	t.Helper()
	d := &Druid{options: options, dir: t.TempDir(), scheme: "http"}
	d.chooseRuntime(t)
	WriteFile(t, filepath.Join(d.dir, "common", "log4j2.xml"), logConfig)
	t.Cleanup(func() { d.printTaskLogs(t) })

	common := d.commonProperties(t, d.startZooKeeper(t))
	var security map[string]string
	if options.Secure {
		security = d.secure(t)
	}
	WriteProperties(t, filepath.Join(d.dir, "common", "common.runtime.properties"), common, security, options.Properties)

	// The Coordinator goes first, because it hosts the metadata store and the users.
	d.Coordinator = d.launch(t, "coordinator", map[string]string{
		"druid.coordinator.asOverlord.enabled":         strconv.FormatBool(!options.Failover),
		"druid.coordinator.asOverlord.overlordService": "druid/overlord",
	})
	d.Coordinator.WaitReady(t)
	if options.Secure {
		d.addReader(t)
	}
	d.MiddleManager = d.launch(t, "middleManager", d.workerProperties(t))
	d.Overlords = []*DruidNode{d.Coordinator}
	if options.Failover {
		d.Overlords = []*DruidNode{d.launch(t, "overlord", nil), d.launch(t, "overlord", nil)}
	}
	if options.Router {
		d.Router = d.launch(t, "router", map[string]string{"druid.router.managementProxy.enabled": "true"})
		d.Router.WaitReady(t)
	}
	for _, overlord := range d.Overlords {
		overlord.WaitReady(t)
	}
	d.MiddleManager.WaitReady(t)
	Eventually(t, "the MiddleManager to join", func() error {
		var workers []Object
		if d.Call(t, http.MethodGet, overlordAPI+"/workers", nil, &workers); len(workers) == 0 {
			return errors.New("the Overlord knows no worker")
		}
		return nil
	})
	return d
}

func (d *Druid) chooseRuntime(t testing.TB) {
	t.Helper()
	options := &d.options
	options.JVMFlags = slices.Concat(options.JVMFlags, []string{"-Djava.io.tmpdir=" + d.dir})
	if options.Java == "" {
		options.Java = "java"
		for _, opened := range []string{
			"java.base/java.nio", "java.base/sun.nio.ch", "java.base/jdk.internal.ref", "java.base/jdk.internal.misc",
			"java.base/java.io", "java.base/java.lang", "jdk.management/com.sun.management.internal",
		} {
			options.JVMFlags = append(options.JVMFlags, "--add-opens="+opened+"=ALL-UNNAMED")
		}
	}
	if options.Classpath == nil {
		options.Classpath = []string{Installed(t, "druid", "lib") + "/*"}
		if options.Secure {
			options.Classpath = append(options.Classpath, Installed(t, "druid-security", "lib")+"/*", Installed(t, "druid-bridge"))
		}
	}
}

func (d *Druid) java(name, configDir string, args ...string) Command {
	options := d.options
	classpath := slices.Concat([]string{configDir, filepath.Join(d.dir, "common")}, options.Classpath, options.ExtraClasspath)
	return Command{
		Name: name,
		Args: slices.Concat([]string{options.Java}, JVMFlags(384), options.JVMFlags, []string{"-cp", strings.Join(classpath, ":")}, args),
		// Druid's jars include the AWS SDK, which must not look for an instance's credentials.
		Env: append([]string{"AWS_EC2_METADATA_DISABLED=true", "AWS_ACCESS_KEY_ID=dummy", "AWS_SECRET_ACCESS_KEY=dummy"}, options.Env...),
	}
}

func (d *Druid) startZooKeeper(t testing.TB) (address string) {
	t.Helper()
	dir, port := t.TempDir(), FreePort(t)
	config := WriteProperties(t, filepath.Join(dir, "zoo.cfg"), map[string]string{
		"dataDir": dir, "clientPortAddress": "127.0.0.1", "clientPort": strconv.Itoa(port), "tickTime": "2000",
		"admin.enableServer": "false", "forceSync": "no", "preAllocSize": "1024",
	})
	// Druid retries until ZooKeeper answers, so there is no need to wait for it.
	d.ZooKeeper = LaunchProcess(t, d.java("zookeeper", dir,
		"-Dzookeeper.jmx.log4j.disable=true", "org.apache.zookeeper.server.ZooKeeperServerMain", config))
	return Address(port)
}

func (d *Druid) commonProperties(t testing.TB, zooKeeper string) map[string]string {
	t.Helper()
	derby := FreePort(t)
	return map[string]string{
		"druid.host":                                   "127.0.0.1",
		"druid.bindOnHost":                             "true",
		"druid.extensions.loadList":                    "[]",
		"druid.zk.service.host":                        zooKeeper,
		"druid.metadata.storage.connector.connectURI":  fmt.Sprintf("jdbc:derby://%s/metadata;create=true", Address(derby)),
		"druid.metadata.storage.connector.host":        "127.0.0.1",
		"druid.metadata.storage.connector.port":        strconv.Itoa(derby),
		"druid.storage.storageDirectory":               filepath.Join(d.dir, "segments"),
		"druid.indexer.logs.directory":                 filepath.Join(d.dir, "task-logs"),
		"druid.indexer.queue.startDelay":               "PT0S",
		"druid.indexer.storage.type":                   "metadata",
		"druid.lookup.enableLookupSyncOnStartup":       "false",
		"druid.server.http.unannouncePropagationDelay": "PT0S",
	}
}

func (d *Druid) workerProperties(t testing.TB) map[string]string {
	t.Helper()
	slots := cmp.Or(d.options.Slots, 12)
	// A port that a task has just closed is passed over for a while, so each slot needs spares.
	ports := make([]int, 4*slots)
	for i := range ports {
		ports[i] = FreePort(t)
	}
	list := func(values any) string {
		text, err := json.Marshal(values)
		Must(t, err)
		return string(text)
	}
	return map[string]string{
		"druid.worker.capacity":              strconv.Itoa(slots),
		"druid.indexer.task.baseTaskDir":     filepath.Join(d.dir, "tasks"),
		"druid.indexer.runner.ports":         list(ports),
		"druid.indexer.runner.javaCommand":   d.options.Java,
		"druid.indexer.runner.javaOptsArray": list(append(JVMFlags(256), d.options.JVMFlags...)),

		"druid.indexer.fork.property.druid.processing.numThreads":       "1",
		"druid.indexer.fork.property.druid.processing.buffer.sizeBytes": "10000000",
	}
}

func (d *Druid) launch(t testing.TB, role string, properties map[string]string) *DruidNode {
	t.Helper()
	dir, port := t.TempDir(), FreePort(t)
	portKey := "druid.plaintextPort"
	if d.options.Secure {
		portKey = "druid.tlsPort"
	}
	own := map[string]string{"druid.service": "druid/" + role, portKey: strconv.Itoa(port)}
	WriteProperties(t, filepath.Join(dir, "runtime.properties"), own, properties, d.options.Properties)
	url := d.scheme + "://" + Address(port)
	command := d.java("druid "+role, dir, "org.apache.druid.cli.Main", "server", role)
	command.Ready = d.Admin.Answers(url + "/status/health")
	return &DruidNode{LaunchProcess(t, command), url}
}

// OverlordURLs is a value for LAG_DRUID_URL that names every Overlord.
func (d *Druid) OverlordURLs() string {
	var urls []string
	for _, overlord := range d.Overlords {
		urls = append(urls, overlord.URL)
	}
	return strings.Join(urls, ",")
}

// Leader waits until an Overlord leads, and returns it.
func (d *Druid) Leader(t testing.TB) (leader *DruidNode) {
	t.Helper()
	Eventually(t, "a leading Overlord", func() (err error) {
		for _, leader = range d.Overlords {
			if err = d.Admin.Call(http.MethodGet, leader.URL+overlordAPI+"/isLeader", nil, nil); err == nil {
				break
			}
		}
		return err
	})
	return leader
}

// Call sends a request to the leading Overlord as the admin, and decodes the JSON reply into result unless that is nil.
// It waits through a failover, and fails the test if Druid refuses the request.
func (d *Druid) Call(t testing.TB, method, path string, body, result any) {
	t.Helper()
	Eventually(t, method+" "+path, func() error {
		err := d.Admin.Call(method, d.Leader(t).URL+path, body, result)
		if refusal, ok := errors.AsType[*StatusError](err); ok && refusal.Status/100 == 4 {
			t.Fatal(err)
		}
		return err
	})
}

// printTaskLogs shows a few finished and running tasks, if the test failed.
func (d *Druid) printTaskLogs(t testing.TB) {
	if !t.Failed() {
		return
	}
	finished, _ := filepath.Glob(filepath.Join(d.dir, "task-logs", "*.log"))
	running, _ := filepath.Glob(filepath.Join(d.dir, "tasks", "*", "*", "log"))
	for _, paths := range [][]string{finished, running} {
		for _, path := range paths[:min(len(paths), 2)] {
			log, _ := os.ReadFile(path)
			t.Logf("%s ends:\n%s", path, tail(string(log)))
		}
	}
}
