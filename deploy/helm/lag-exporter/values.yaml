# No image is published: build the Dockerfile, and push it where your cluster can pull it.
image:
  repository: lag-exporter
  # The chart's appVersion unless set.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Any variable of docs/settings.md. A YAML list becomes a comma-separated one. Name at least one upstream.
settings: {}
#  LAG_DRUID_URL: [http://druid-overlord-0:8081, http://druid-overlord-1:8081]
#  LAG_DRUID_USERNAME: lag-exporter

# Any _FILE variable, as a key of an existing Secret. Only the named keys are mounted, each at
# /etc/lag-exporter/secrets/<name>/<key>, and a changed Secret reaches the exporter without a restart.
secretFiles: {}
#  LAG_DRUID_PASSWORD_FILE: {name: druid-reader, key: password}

# Existing Secrets to mount whole in the same place, for the certificates that a properties or web config file names.
extraSecrets: []

# The consumers are divided among the shards. Each shard is a Deployment, whose replicas all measure the same.
shards: 1
replicas: 1

listen:
  # Every address unless set. Probes and Prometheus need the pod's own.
  host: ""
  port: 10308

probes:
  # Only open a connection. Always so with LAG_WEB_CONFIG_FILE, whose TLS and passwords cover the probe paths too.
  tcp: false

# For the size that docs/deploy.md states. There is no CPU limit, because throttling delays readings.
resources:
  requests:
    cpu: 100m
    memory: 256Mi
  limits:
    memory: 512Mi

service:
  annotations: {}

serviceAccount:
  # An existing account to use. Unless set, the chart makes one, with these annotations (for an IAM role, say).
  existing: ""
  annotations: {}

# These two need the Prometheus Operator. The labels are for its selectors.
serviceMonitor:
  enabled: false
  labels: {}
  # Any field of the Operator's Endpoint, such as scheme, tlsConfig, basicAuth or metricRelabelings.
  endpoint:
    interval: 30s

prometheusRule:
  # The rules cover every exporter that a Prometheus scrapes, so turn them on in one release only.
  enabled: false
  labels: {}
  # Also record kafka_exporter's metric names.
  kafkaExporterNames: false
  # More rule groups, such as thresholds after the pattern of alerts/optional/overrides.yml.
  extraGroups: []

# A ConfigMap for each dashboard, for Grafana's sidecar to find. Also in one release only.
dashboards:
  enabled: false
  # The release's unless set.
  namespace: ""
  labels:
    grafana_dashboard: "1"
  annotations: {}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

podLabels: {}
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
# Unless set, the replicas of a shard prefer different nodes.
affinity: {}
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
