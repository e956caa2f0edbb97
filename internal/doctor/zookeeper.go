package doctor

import (
	"context"

	"lag-exporter/snapshot"
)

func (w *walk) zooKeeper(ctx context.Context) {
	if len(w.reach(probe(ctx, endpoints(w.cfg.Storm.Zookeeper, false)), "LAG_STORM_ZOOKEEPER")) == 0 ||
		w.failsFor("auth", "Set LAG_STORM_ZOOKEEPER_USERNAME and _PASSWORD to a digest user that may read the spouts' nodes.", snapshot.Authentication, snapshot.Authorization) {
		return
	}
	w.answers("API", "Check that LAG_STORM_ZOOKEEPER names the client ports of an ensemble that has a quorum.")
}
