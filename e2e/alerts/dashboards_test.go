//go:build e2e

package alerts_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"lag-exporter/e2e/rig"
)

// checkDashboards asks what Grafana would ask, with each variable at All or at its first value. The scenarios have
// between them left every kind of series.
func checkDashboards(t *testing.T, prometheus *rig.Prometheus) {
	get := func(t *testing.T, path string, params url.Values, reply any) {
		t.Helper()
		rig.Must(t, rig.Client{}.Call(http.MethodGet, prometheus.URL+"/api/v1/"+path+"?"+params.Encode(), nil, reply))
	}
	labelValues := regexp.MustCompile(`^label_values\((.*), (\w+)\)$`)
	for _, file := range files(t, "grafana", "dashboards", "*.json") {
		t.Run(filepath.Base(file), func(t *testing.T) {
			var board struct {
				Templating struct {
					List []struct{ Name, Type, Query, AllValue string }
				}
				Panels []struct {
					Title   string
					Targets []struct {
						Expr    string
						Instant bool
					}
				}
			}
			content, err := os.ReadFile(file)
			rig.Must(t, err)
			rig.Must(t, json.Unmarshal(content, &board))

			values := []string{"$__rate_interval", "15s", "$__range", "5m"}
			fill := func(text string) string { return strings.NewReplacer(values...).Replace(text) }
			for _, variable := range board.Templating.List {
				if variable.Type != "query" {
					continue
				}
				parts := labelValues.FindStringSubmatch(fill(variable.Query))
				var reply struct{ Data []string }
				if get(t, "label/"+parts[2]+"/values", url.Values{"match[]": {parts[1]}}, &reply); len(reply.Data) == 0 {
					t.Fatalf("the variable %s has no values", variable.Name)
				}
				values = append(values, "$"+variable.Name, cmp.Or(variable.AllValue, reply.Data[0]))
			}

			queries, now := 0, time.Now().Unix()
			for _, panel := range board.Panels {
				for _, target := range panel.Targets {
					path, params := "query", url.Values{"query": {fill(target.Expr)}}
					if !target.Instant {
						path = "query_range"
						params["start"], params["end"], params["step"] = []string{fmt.Sprint(now - 300)}, []string{fmt.Sprint(now)}, []string{"5"}
					}
					var reply struct{ Data struct{ Result []any } }
					if get(t, path, params, &reply); len(reply.Data.Result) == 0 {
						t.Errorf("%q has no data for %s", panel.Title, params.Get("query"))
					}
					queries++
				}
			}
			t.Logf("%d queries", queries)
		})
	}
}
