# One Service for all shards and replicas, so that they are one job, as the rules expect.
apiVersion: v1
kind: Service
{{ include "lag-exporter.metadata" (dict "root" . "annotations" .Values.service.annotations) }}
spec:
  # Headless: a scrape through a balanced address would get a different pod each time.
  clusterIP: None
  selector: {{- include "lag-exporter.selector" . | nindent 4 }}
  ports:
    - name: metrics
      port: {{ .Values.listen.port }}
      targetPort: metrics
