package doctor

import (
	"context"
	"net"
	"slices"

	"lag-exporter/internal/config"
	"lag-exporter/internal/report"
	"lag-exporter/snapshot"
)

func (w *walk) druid(ctx context.Context) {
	addresses, _ := w.cfg.Druid.Addresses() // Loading the settings has checked them.
	var all []endpoint
	for _, address := range addresses {
		all = append(all, endpoint{address: net.JoinHostPort(address.Hostname(), config.Port(address)), tryTLS: address.Scheme == "https"})
	}
	open := w.reach(probe(ctx, all), "LAG_DRUID_URL")
	if len(open) == 0 || !w.druidTLS(ctx, open) {
		return
	}
	if w.failsFor("auth", "Set LAG_DRUID_USERNAME and LAG_DRUID_PASSWORD to a user with READ on the datasources.", snapshot.Authentication, snapshot.Authorization) ||
		!w.answers("API", "Point LAG_DRUID_URL at the Overlords, or at a Router with its management proxy on. The address that a standby redirects to must be reachable too.") {
		return
	}
	supervisors, tasks := 0, 0
	for _, c := range w.snap.Consumers {
		if c.Source == snapshot.SourceDruid && !c.Missing {
			supervisors++
		}
		if c.Supervisor != nil {
			tasks += c.Supervisor.Reading + c.Supervisor.Publishing
		}
	}
	if supervisors == 0 {
		w.add("auth", Warned, "nothing was refused, but no Kafka or Kinesis supervisor is listed",
			"Druid silently hides those whose datasource the user may not READ. Check the user's roles, and the consumer filters.")
		return
	}
	w.pass("auth", "%s visible", report.Count(supervisors, "supervisor"))
	w.clusterMatch()
	w.tasks(tasks)
}

func (w *walk) druidTLS(ctx context.Context, open []endpoint) bool {
	if slices.ContainsFunc(open, func(e endpoint) bool { return e.tryTLS }) {
		return w.secure(open, "Use http in LAG_DRUID_URL, or Druid's TLS port.",
			"Set LAG_DRUID_CA_FILE to the issuer's PEM file, and LAG_DRUID_SERVER_NAME if the certificate lacks the host's name.")
	}
	if reason := snapshot.ReasonOf(w.upstream.Problem); reason == "" || reason == snapshot.Authentication || reason == snapshot.Authorization {
		return true
	}
	if probe(ctx, endpoints([]string{open[0].address}, true))[0].certificate != nil {
		w.add(stageTLS, Failed, open[0].address+" speaks TLS, and LAG_DRUID_URL says http", "Use https in LAG_DRUID_URL.")
		return false
	}
	return true
}

func (w *walk) clusterMatch() {
	unmatched := w.flag("cluster match", Failed, "Configure the cluster that it reads, and name it in LAG_DRUID_KAFKA_CLUSTERS if the spec has other addresses for it.",
		func(c *snapshot.Consumer, t *snapshot.Topic) string {
			return when(c.Source == snapshot.SourceDruid && c.Cluster == snapshot.UnknownCluster && !c.Missing, report.Cause(t.Problem))
		})
	ahead := w.flag("cluster match", Warned, "If the topic was not re-created or truncated, this is the wrong cluster: correct LAG_DRUID_KAFKA_CLUSTERS.",
		func(c *snapshot.Consumer, t *snapshot.Topic) string {
			return when(c.Source == snapshot.SourceDruid && t.Ahead > 0, "it is beyond the end of "+t.Name+" on "+c.Cluster)
		})
	if !unmatched && !ahead {
		w.pass("cluster match", "each supervisor has its stream cluster")
	}
}

func (w *walk) tasks(answering int) {
	const fix = "Let the exporter reach every task: the peon ports of the MiddleManagers (8100 and up by default), the Indexers or the task pods, under the host names that Druid advertises."
	silent := w.flag("tasks", Failed, fix, func(c *snapshot.Consumer, t *snapshot.Topic) string {
		s := c.Supervisor
		if s == nil || s.Unreachable+s.CachedTasks == 0 {
			return ""
		}
		return "no answer from " + report.Count(max(s.Unreachable, s.CachedTasks), "task") + when(t.Problem != nil, ": "+report.Cause(t.Problem))
	})
	starting := w.flag("tasks", Warned, "Run doctor again in a minute. If it stays so: "+fix, func(c *snapshot.Consumer, _ *snapshot.Topic) string {
		return when(!silent && c.Supervisor != nil && c.Supervisor.Starting > 0, "it has tasks that are starting and have not answered yet")
	})
	if !silent && !starting {
		w.pass("tasks", "%s read directly", report.Count(answering, "task"))
	}
}
