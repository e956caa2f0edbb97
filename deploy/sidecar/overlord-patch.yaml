# Adds the exporter to each Overlord pod. Set the image and the addresses, then:
#
#   kubectl patch statefulset druid-overlord --patch-file deploy/sidecar/overlord-patch.yaml
#
# A standby Overlord redirects to the leader, so every sidecar exports the whole cluster. podmonitor.yaml says how to
# keep that from counting twice. The patch lists this container first, so "kubectl logs" then needs -c for the Overlord.
spec:
  template:
    metadata:
      labels:
        lag-exporter/sidecar: "true"
    spec:
      containers:
        - name: lag-exporter
          image: lag-exporter:dev
          env:
            # The second address, the Overlords' Service, serves while this pod's Overlord restarts.
            - name: LAG_DRUID_URL
              value: http://localhost:8081,http://druid-overlord:8081
          ports:
            - name: lag-metrics
              containerPort: 10308
          # No readiness probe: failing one would take the Overlord out of its Service. An exporter that exits over
          # a bad setting does that too, so try new settings with "lag-exporter doctor" first.
          livenessProbe:
            httpGet: {port: lag-metrics, path: /-/healthy}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 512Mi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
