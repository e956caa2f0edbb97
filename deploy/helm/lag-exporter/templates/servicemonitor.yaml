{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "lag-exporter.metadata" (dict "root" . "labels" .Values.serviceMonitor.labels) }}
spec:
  selector:
    matchLabels: {{- include "lag-exporter.selector" . | nindent 6 }}
  endpoints: {{- merge (dict "port" "metrics") .Values.serviceMonitor.endpoint | list | toYaml | nindent 4 }}
{{- end }}
