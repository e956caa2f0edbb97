apiVersion: v2
name: lag-exporter
description: Lag of Druid supervisors, Storm spouts and Kafka consumer groups, for Prometheus
type: application
version: 0.1.0
# deploy/release puts the release's version here.
appVersion: "dev"
