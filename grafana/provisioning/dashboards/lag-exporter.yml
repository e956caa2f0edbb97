apiVersion: 1
providers:
  - name: lag-exporter
    folder: Stream lag
    type: file
    options:
      # Where you put the files of grafana/dashboards.
      path: /var/lib/grafana/dashboards/lag-exporter
