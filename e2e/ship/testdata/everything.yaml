# Every value of the chart, set. The test fills in the variables.
image: {repository: team/lag-exporter, tag: 20270101, pullPolicy: Always}
imagePullSecrets: [{name: pull}]
settings:
  LAG_INTERVAL: 1s
  LAG_DETAIL: offsets
  LAG_MAX_PARTITIONS: 1000000
  LAG_TIMESTAMP_LOOKUPS: false
  LAG_CONSUMERS_EXCLUDE: 'console-consumer-\d+|a"b: #c'
  LAG_TOPICS_EXCLUDE: null
  LAG_DRUID_URL: ["${druid}", "${standby}"]
  LAG_DRUID_USERNAME: reader
  LAG_DRUID_KAFKA_CLUSTERS: "*=default"
  LAG_KAFKA_BROKERS: "${kafka}"
  LAG_STORM_ZOOKEEPER: "${zookeeper}"
  LAG_STORM_ZOOKEEPER_USERNAME: reader
  LAG_KINESIS_REGION: eu-west-1
  LAG_KINESIS_ENDPOINT: "${kinesis}"
secretFiles:
  LAG_DRUID_PASSWORD_FILE: {name: druid.reader, key: password}
  LAG_DRUID_CA_FILE: {name: tls, key: ca.crt}
  LAG_KAFKA_PROPERTIES_FILE: {name: kafka, key: client.properties}
  LAG_KAFKA_SASL_PASSWORD_FILE: {name: kafka, key: password}
  LAG_STORM_ZOOKEEPER_PASSWORD_FILE: {name: kafka, key: password}
  LAG_WEB_CONFIG_FILE: {name: web, key: web.yml}
extraSecrets: [tls]
shards: 2
replicas: 2
listen: {host: 127.0.0.1, port: 10309}
probes: {tcp: true}
resources: {limits: {cpu: 2, memory: 1Gi}}
service: {annotations: {team: data}}
serviceAccount: {annotations: {team: data}}
serviceMonitor:
  enabled: true
  labels: {release: monitoring}
  endpoint:
    scheme: https
    tlsConfig: {serverName: lag-exporter, ca: {secret: {name: tls, key: ca.crt}}}
    basicAuth: {username: {name: scrape, key: username}, password: {name: scrape, key: password}}
prometheusRule:
  enabled: true
  labels: {release: monitoring}
  kafkaExporterNames: true
  extraGroups:
    - name: thresholds
      rules:
        - {record: "topic:stream_input_expected:info", expr: "topic:stream_consumer_watched:info"}
dashboards: {enabled: true, namespace: monitoring, labels: {team: data}, annotations: {grafana_folder: Streams}}
podSecurityContext: {supplementalGroups: [1000]}
securityContext: {privileged: false}
podLabels: {team: data}
podAnnotations: {team: data}
priorityClassName: monitoring
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{key: dedicated, operator: Exists}]
affinity:
  nodeAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - {weight: 1, preference: {matchExpressions: [{key: monitoring, operator: Exists}]}}
extraEnv:
  - {name: AWS_ACCESS_KEY_ID, value: dummy}
  - {name: AWS_SECRET_ACCESS_KEY, value: dummy}
extraVolumes: [{name: scratch, emptyDir: {}}]
extraVolumeMounts: [{name: scratch, mountPath: /scratch}]
