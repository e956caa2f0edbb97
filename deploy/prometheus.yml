# A whole Prometheus configuration, or the parts to merge into yours.
rule_files:
  # Relative to this file, so change it when you merge. A pattern that matches nothing is no error.
  - ../alerts/rules/*.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["localhost:9093"]

scrape_configs:
  # Every replica and shard of one deployment belongs in this one job, so that the rules merge them.
  - job_name: lag-exporter
    scrape_interval: 30s
    static_configs:
      - targets: ["localhost:10308"]
