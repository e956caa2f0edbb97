{{/* Short enough for a Service, with room for a suffix. Through the Service it is also the job label. */}}
{{- define "lag-exporter.name" -}}
{{- contains "lag-exporter" .Release.Name | ternary .Release.Name (print .Release.Name "-lag-exporter") | trunc 54 | replace "." "-" | trimSuffix "-" -}}
{{- end }}

{{- define "lag-exporter.selector" -}}
app.kubernetes.io/name: lag-exporter
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- end }}

{{/* An object's metadata. Takes root, and optionally suffix, namespace, labels and annotations. */}}
{{- define "lag-exporter.metadata" -}}
{{- $labels := include "lag-exporter.selector" .root | fromYaml -}}
{{- $_ := set $labels "app.kubernetes.io/version" .root.Chart.AppVersion -}}
{{- $_ = set $labels "app.kubernetes.io/managed-by" .root.Release.Service -}}
metadata:
  name: {{ include "lag-exporter.name" .root }}{{ with .suffix }}-{{ . }}{{ end }}
  namespace: {{ .namespace | default .root.Release.Namespace | quote }}
  labels: {{- merge $labels (.labels | default dict) | toYaml | nindent 4 }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{/* A value as the exporter reads it. Printed plainly, a million would be 1e+06. */}}
{{- define "lag-exporter.text" -}}
{{- if kindIs "slice" . -}}
{{- range $i, $item := . }}{{ if $i }},{{ end }}{{ include "lag-exporter.text" $item }}{{ end -}}
{{- else -}}
{{- kindIs "string" . | ternary . (toJson .) -}}
{{- end -}}
{{- end }}

{{- define "lag-exporter.secretFolder" -}}
/etc/lag-exporter/secrets/{{ . }}
{{- end }}

{{/* The variables that all shards share, as a map. It refuses what would only fail later, in a pod. */}}
{{- define "lag-exporter.variables" -}}
{{- $variables := dict -}}
{{- $owned := dict "LAG_LISTEN" "listen.host and listen.port" "LAG_SHARD" "shards" "LAG_SHARDS" "shards" -}}
{{- range $name, $value := .Values.settings -}}
  {{- if not (regexMatch "^LAG_[A-Z0-9_]+$" $name) -}}
    {{- fail (printf "settings: %q is not an upper-case LAG_ variable; others go in extraEnv" $name) -}}
  {{- else if hasKey $owned $name -}}
    {{- fail (printf "settings.%s: set %s instead" $name (get $owned $name)) -}}
  {{- else if regexMatch "_(PASSWORD|SECRET)$" $name -}}
    {{- fail (printf "settings.%s would show in the Deployment; name a Secret in secretFiles.%s_FILE" $name $name) -}}
  {{- else if and (kindIs "slice" $value) (regexMatch "_(INCLUDE|EXCLUDE)$" $name) -}}
    {{- fail (printf "settings.%s is one regular expression, not a list; write a|b" $name) -}}
  {{- else if not (kindIs "invalid" $value) -}}
    {{- $_ := set $variables $name (include "lag-exporter.text" $value) -}}
  {{- end -}}
{{- end -}}
{{- range $name, $secret := .Values.secretFiles -}}
  {{- if not (hasSuffix "_FILE" $name) -}}
    {{- fail (printf "secretFiles.%s: only a variable that ends in _FILE takes a file" $name) -}}
  {{- else if hasKey $variables $name -}}
    {{- fail (printf "%s is in both settings and secretFiles; keep one" $name) -}}
  {{- end -}}
  {{- $_ := set $variables $name (print (include "lag-exporter.secretFolder" $secret.name) "/" $secret.key) -}}
{{- end -}}
{{- $_ := set $variables "LAG_LISTEN" (printf "%s:%d" .Values.listen.host (int .Values.listen.port)) -}}
{{- $_ = set $variables "LAG_SHARDS" (toJson .Values.shards) -}}
{{- toJson $variables -}}
{{- end }}

{{/* The same map, with the names in extraEnv too. */}}
{{- define "lag-exporter.given" -}}
{{- $given := include "lag-exporter.variables" . | fromJson -}}
{{- range .Values.extraEnv }}{{ $_ := set $given .name "set" }}{{ end -}}
{{- toJson $given -}}
{{- end }}

{{/* The keys to mount of each Secret, as a map. No keys means all. */}}
{{- define "lag-exporter.secrets" -}}
{{- $secrets := dict -}}
{{- range .Values.secretFiles }}{{ $_ := set $secrets .name (append (get $secrets .name | default list) .key | uniq) }}{{ end -}}
{{- range .Values.extraSecrets }}{{ $_ := set $secrets . list }}{{ end -}}
{{- toJson $secrets -}}
{{- end }}
