{{- with .Values.prometheusRule }}
{{- if .enabled }}
{{- $groups := list }}
{{- range $path, $_ := $.Files.Glob (.kafkaExporterNames | ternary "{rules/*.yml,kafka-exporter.yml}" "rules/*.yml") }}
{{- $groups = concat $groups ($.Files.Get $path | fromYaml).groups }}
{{- end }}
{{- if not ($.Files.Glob "rules/*.yml") }}
{{- fail "the chart has no rules: its rules folder is a symbolic link to alerts/rules, so copy the chart with cp -RL" }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "lag-exporter.metadata" (dict "root" $ "labels" .labels) }}
spec:
  groups: {{- concat $groups .extraGroups | toYaml | nindent 4 }}
{{- end }}
{{- end }}
