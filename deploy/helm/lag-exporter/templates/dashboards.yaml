{{- if .Values.dashboards.enabled }}
{{- range $path, $_ := .Files.Glob "dashboards/*.json" }}
---
apiVersion: v1
kind: ConfigMap
{{ include "lag-exporter.metadata" (merge (dict "root" $ "suffix" (base $path | trimSuffix ".json")) $.Values.dashboards) }}
data:
  {{- /* Grafana's sidecar puts every key of every ConfigMap in one folder. */}}
  lag-exporter-{{ base $path }}: {{ $.Files.Get $path | toJson }}
{{- else }}
{{- fail "the chart has no dashboards: its dashboards folder is a symbolic link to grafana/dashboards, so copy the chart with cp -RL" }}
{{- end }}
{{- end }}
