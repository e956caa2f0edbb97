{{- $variables := include "lag-exporter.variables" . | fromJson }}
{{- $given := include "lag-exporter.given" . | fromJson }}
{{- $secrets := include "lag-exporter.secrets" . | fromJson }}
{{- $secretNames := keys $secrets | sortAlpha }}
{{- if not (or $given.LAG_DRUID_URL $given.LAG_KAFKA_BROKERS $given.LAG_KAFKA_CLUSTERS) }}
{{- $_ := required "nothing to measure: set settings.LAG_DRUID_URL or settings.LAG_KAFKA_BROKERS" "" }}
{{- end }}
{{- range $shard := until (int .Values.shards) }}
{{- with $ }}
{{- $selector := set (include "lag-exporter.selector" . | fromYaml) "lag-exporter/shard" (toString $shard) }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "lag-exporter.metadata" (dict "root" . "suffix" (toString $shard)) }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  strategy:
    # A pod with a bad setting exits at once, so the old pod stays and goes on measuring.
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  # Long enough for the new pod to finish a round and be scraped before the old one goes.
  minReadySeconds: 45
  template:
    metadata:
      labels: {{- merge (deepCopy $selector) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ .Values.serviceAccount.existing | default (include "lag-exporter.name" .) | quote }}
      automountServiceAccountToken: false
      # A Service whose name starts with "lag" would add LAG_ variables.
      enableServiceLinks: false
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $field, $value := pick .Values "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- if $value }}
      {{ $field }}: {{- toYaml $value | nindent 8 }}
      {{- end }}
      {{- end }}
      {{- if not .Values.affinity }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- toYaml $selector | nindent 20 }}
      {{- end }}
      containers:
        - name: lag-exporter
          image: "{{ .Values.image.repository }}:{{ include "lag-exporter.text" (.Values.image.tag | default .Chart.AppVersion) }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          env:
            {{- range $name, $value := set (deepCopy $variables) "LAG_SHARD" (toString $shard) }}
            - name: {{ quote $name }}
              value: {{ toJson $value }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: metrics
              containerPort: {{ .Values.listen.port }}
          {{- range $probe, $path := dict "livenessProbe" "/-/healthy" "readinessProbe" "/-/ready" }}
          {{ $probe }}:
            {{- if or $.Values.probes.tcp $given.LAG_WEB_CONFIG_FILE }}
            tcpSocket: {port: metrics}
            {{- else }}
            httpGet: {port: metrics, path: {{ $path }}}
            {{- end }}
            timeoutSeconds: 5
            failureThreshold: 6
          {{- end }}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext: {{- toYaml .Values.securityContext | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          {{- if or $secrets .Values.extraVolumeMounts }}
          volumeMounts:
            {{- /* Folders, never subPath, which Kubernetes does not update. */}}
            {{- range $i, $name := $secretNames }}
            - name: secret-{{ $i }}
              mountPath: {{ include "lag-exporter.secretFolder" $name | quote }}
              readOnly: true
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- end }}
      {{- if or $secrets .Values.extraVolumes }}
      volumes:
        {{- range $i, $name := $secretNames }}
        - name: secret-{{ $i }}
          secret:
            secretName: {{ quote $name }}
            defaultMode: 288 # 0440, for the fsGroup
            {{- with get $secrets $name }}
            items:
              {{- range . }}
              - {key: {{ quote . }}, path: {{ quote . }}}
              {{- end }}
            {{- end }}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- end }}
{{- if gt (int .Values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "lag-exporter.metadata" (dict "root" . "suffix" (toString $shard)) }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
{{- end }}
{{- end }}
{{- end }}
