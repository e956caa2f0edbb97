package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"lag-exporter/internal/config"
	"lag-exporter/internal/kafka"
	"lag-exporter/internal/report"
	"lag-exporter/snapshot"
)

func (w *walk) kafka(ctx context.Context, clusters *kafka.Clusters) {
	name := w.upstream.Name
	// A cluster that is known only from a spec is named for its first address.
	cluster, setting := config.Kafka{Brokers: []string{name}, Prefix: "LAG_KAFKA"}, "the supervisor's bootstrap.servers (or set LAG_KAFKA_BROKERS and LAG_DRUID_KAFKA_CLUSTERS)"
	if i := slices.IndexFunc(w.cfg.Clusters, func(c config.Kafka) bool { return c.Name == name }); i >= 0 {
		cluster = w.cfg.Clusters[i]
		setting = cluster.Prefix + "_BROKERS"
	}
	protocol := clusters.Protocol(name)
	useTLS, useSASL := strings.HasSuffix(protocol, "ssl"), strings.HasPrefix(protocol, "sasl")
	setProtocol := func(to string) string { return fmt.Sprintf("Set %s_SECURITY_PROTOCOL to %s", cluster.Prefix, to) }

	open := w.reach(probe(ctx, endpoints(cluster.Brokers, useTLS)), setting)
	if len(open) == 0 {
		return
	}
	if useTLS && !w.secure(open, setProtocol("plaintext or sasl_plaintext")+", or use the brokers' TLS port.",
		"Name the issuer's PEM file as ssl.ca.location in "+cluster.Prefix+"_PROPERTIES_FILE, use a host name that the certificate has, and give a client certificate if one is asked for.") {
		return
	}
	if w.failsFor("SASL", "Check "+cluster.Prefix+"_SASL_MECHANISM, _SASL_USERNAME and _SASL_PASSWORD; docs/kafka-auth.md has each mechanism.", snapshot.Authentication) {
		return
	}
	asking, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	brokers, err := clusters.Brokers(asking, name)
	if err != nil && w.upstream.Problem != nil && snapshot.ReasonOf(w.upstream.Problem) != snapshot.Authorization {
		w.explainSilence(ctx, open[0], useSASL, setProtocol)
		return
	}
	if useSASL {
		w.pass("SASL", "the login is accepted")
	}
	if w.advertised(ctx, brokers, err, useTLS) && w.rights() {
		w.listing()
	}
}

// explainSilence is for a port that is open but gives no metadata. A broker just hangs up on the wrong protocol.
func (w *walk) explainSilence(ctx context.Context, open endpoint, useSASL bool, setProtocol func(string) string) {
	problem := w.upstream.Problem.Error()
	switch {
	case !open.tryTLS && probe(ctx, endpoints([]string{open.address}, true))[0].certificate != nil:
		w.add(stageTLS, Failed, open.address+" speaks TLS, but the exporter is set to plaintext", setProtocol("ssl or sasl_ssl")+".")
	case useSASL:
		w.add("SASL", Failed, open.address+" is open but gave no metadata: "+problem, "Check that it is a Kafka listener, and that it takes SASL with this mechanism.")
	default:
		w.add("SASL", Failed, open.address+" is open but gave no metadata: "+problem,
			setProtocol("sasl_plaintext or sasl_ssl")+", with a user and password, if that listener needs a login. If not, the broker is hung or the port is not Kafka's.")
	}
}

// advertised probes every broker, since each one leads partitions and coordinates groups.
func (w *walk) advertised(ctx context.Context, brokers []kafka.Broker, err error, useTLS bool) bool {
	if err != nil {
		w.add("brokers", Warned, "they could not be listed: "+err.Error(), "Run doctor again.")
		return true
	}
	addresses := make([]string, len(brokers))
	for i, broker := range brokers {
		addresses[i] = broker.Address
	}
	reachable := true
	for i, e := range probe(ctx, endpoints(addresses, useTLS)) {
		if e.err != nil {
			reachable = false
			w.add("brokers", Failed, fmt.Sprintf("broker %d advertises %s, which fails at %s: %v", brokers[i].ID, e.address, e.failedAt, e.err),
				"If it is up, make that address reachable from here, or bootstrap from a listener whose advertised.listeners are.")
		}
	}
	if reachable {
		w.pass("brokers", "%d of %d advertised addresses accept connections", len(brokers), len(brokers))
	}
	return reachable
}

func (w *walk) rights() bool {
	if w.failsFor("ACLs", "Grant Describe on the groups, and Describe and DescribeConfigs on their topics; docs/kafka-auth.md has the commands.", snapshot.Authorization) {
		return false
	}
	here := func(c *snapshot.Consumer) bool { return c.Cluster == w.upstream.Name }
	noConfigs := w.flag("ACLs", Warned, "Grant DescribeConfigs on the topics. Without it there is no headroom, no warning before data is lost, and no preflight.",
		func(c *snapshot.Consumer, t *snapshot.Topic) string {
			return when(here(c) && t.Fresh > 0 && !t.Retention.Known, "the retention of "+t.Name+" cannot be read")
		})
	noRead := w.flag("ACLs", Warned, "Grant Read on transactional topics, so that markers are not counted as lag.",
		func(c *snapshot.Consumer, t *snapshot.Topic) string {
			return when(here(c) && t.Unverified > 0, "its lag on "+t.Name+" may be only transaction markers")
		})
	if !noConfigs && !noRead && w.upstream.Problem == nil {
		w.pass("ACLs", "nothing was refused; groups and topics without the Describe ACL are hidden, not refused")
	}
	return true
}

func (w *walk) listing() {
	if problem := cmp.Or(w.upstream.Problem, w.upstream.Unlisted); problem != nil {
		w.add("API", Failed, report.Cause(problem), "A broker accepts connections but does not answer. Check its health, or raise --wait.")
	}
}
