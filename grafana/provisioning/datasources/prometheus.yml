# Only for a Grafana that has no Prometheus data source yet.
apiVersion: 1
datasources:
  - name: Prometheus
    type: prometheus
    access: proxy
    url: http://localhost:9090
    jsonData:
      # Your scrape interval. Grafana derives the window of every rate from it.
      timeInterval: 15s
