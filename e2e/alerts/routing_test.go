//go:build e2e

package alerts_test

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"

	"lag-exporter/e2e/rig"
)

// TestGroupingAndInhibition hands Alertmanager alerts that fire together, and looks at the notifications that it would make.
func TestGroupingAndInhibition(t *testing.T) {
	const (
		page   = " severity=critical stream_cluster=a"
		ticket = " severity=warning stream_cluster=a"
		druid  = " source=druid consumer=clicks topic=clicks"
		group  = " source=group consumer=clicks topic=clicks"
	)
	cases := []struct {
		name         string
		alerts, want []string
	}{{
		"one broker, many consumers",
		[]string{"ConsumerReadingsStale" + page + druid, "ConsumerReadingsStale" + page + group + " consumer=views"},
		[]string{"ConsumerReadingsStale"},
	}, {
		"one consumer, many topics",
		[]string{"ConsumerStalled" + page + group, "ConsumerStalled" + page + group + " topic=views"},
		[]string{"ConsumerStalled"},
	}, {
		"two consumers",
		[]string{"ConsumerStalled" + page + group, "ConsumerLagging" + page + druid, "ConsumerStalled" + page + group + " consumer=views"},
		[]string{"ConsumerLagging", "ConsumerStalled", "ConsumerStalled"},
	}, {
		"the gravest of four",
		[]string{"ConsumerLagging" + page + druid, "ConsumerStalled" + page + druid, "ConsumerRetentionAtRisk" + page + druid, "ConsumerRecordsLost" + page + druid},
		[]string{"ConsumerRecordsLost"},
	}, {
		"a stall and its lag",
		[]string{"ConsumerLagging" + page + druid, "ConsumerStalled" + page + druid},
		[]string{"ConsumerStalled"},
	}, {
		"Kafka hides neither a loss nor another cluster",
		[]string{
			"ExporterUpstreamDown upstream=kafka" + page, "DruidSupervisorUnhealthy" + page + druid, "ConsumerRecordsLost" + page + group,
			"ConsumerReadingsStale" + page + druid + " stream_cluster=b",
		},
		[]string{"ConsumerReadingsStale", "ConsumerRecordsLost", "ExporterUpstreamDown"},
	}, {
		"Druid does not hide a group",
		[]string{"ExporterUpstreamDown upstream=druid severity=critical", "ConsumerReadingsStale" + page + druid, "ConsumerPartitionsUnknown" + ticket + group},
		[]string{"ConsumerPartitionsUnknown", "ExporterUpstreamDown"},
	}, {
		"ZooKeeper",
		[]string{"ExporterUpstreamDown upstream=zookeeper severity=critical", "ConsumerReadingsStale" + page + group + " source=zookeeper"},
		[]string{"ExporterUpstreamDown"},
	}, {
		"a stuck snapshot",
		[]string{"ExporterSnapshotStuck severity=critical", "ConsumerReadingsStale" + page + group},
		[]string{"ExporterSnapshotStuck"},
	}, {
		"a page leaves only the ticket that names its cause",
		[]string{"ConsumerReadingsStale" + page + druid, "ConsumerPartitionsUnknown" + ticket + druid, "DruidOffsetFailure" + ticket + druid},
		[]string{"ConsumerReadingsStale", "DruidOffsetFailure"},
	}}

	api := rig.StartAlertmanager(t, rig.RepoPath("alerts", "alertmanager.yml")).URL + "/api/v2/alerts"
	for i, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			job := strconv.Itoa(i)
			var alerts []rig.Object
			for _, alert := range c.alerts {
				labels := map[string]string{"job": job}
				for pair := range strings.FieldsSeq("alertname=Stream" + alert) {
					name, value, _ := strings.Cut(pair, "=")
					labels[name] = value
				}
				alerts = append(alerts, rig.Object{"labels": labels})
			}
			rig.Eventually(t, "the groups to form", func() error {
				// Posted each time: an inhibitor that is still starting may miss the first.
				rig.Must(t, rig.Client{}.Call(http.MethodPost, api, alerts, nil))
				var groups []struct{ Labels map[string]string }
				rig.Must(t, rig.Client{}.Call(http.MethodGet, api+"/groups?inhibited=false&filter="+url.QueryEscape("job="+strconv.Quote(job)), nil, &groups))
				var got []string
				for _, group := range groups {
					got = append(got, strings.TrimPrefix(group.Labels["alertname"], "Stream"))
				}
				if slices.Sort(got); !slices.Equal(got, c.want) {
					return fmt.Errorf("got %q, want %q", got, c.want)
				}
				return nil
			})
		})
	}
}
