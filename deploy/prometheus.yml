# Merge this into your prometheus.yml. As it stands, it runs from this folder.
rule_files:
  - ../alerts/rules/*.yml

scrape_configs:
  # Every replica and shard of one deployment belongs in this one job, so that the rules merge them.
  - job_name: lag-exporter
    scrape_interval: 30s
    static_configs:
      - targets: ["localhost:10308"]
