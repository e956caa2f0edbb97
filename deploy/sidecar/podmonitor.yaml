# Scrapes every sidecar as one job. The shipped rules and dashboards then merge them, and one covers for another.
# Nothing else may scrape this port, and no other exporter may watch this Druid under another job: it would page twice.
#
# In a query of your own, merge before you add:
#
#   sum(max by (source, consumer, stream_cluster, topic) (stream_consumer_lag_records))
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: lag-exporter
spec:
  selector:
    matchLabels:
      lag-exporter/sidecar: "true"
  podMetricsEndpoints:
    - port: lag-metrics
      interval: 30s
      # To store each series once, scrape one pod only. Nothing is then measured while that pod is down.
      # relabelings:
      #   - {action: keep, sourceLabels: [__meta_kubernetes_pod_name], regex: druid-overlord-0}
