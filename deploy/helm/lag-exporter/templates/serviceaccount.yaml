{{- if not .Values.serviceAccount.existing }}
apiVersion: v1
kind: ServiceAccount
{{ include "lag-exporter.metadata" (dict "root" . "annotations" .Values.serviceAccount.annotations) }}
automountServiceAccountToken: false
{{- end }}
