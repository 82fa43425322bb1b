{{- if eq .Values.mode "bot" }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "imagebump.name" . }}
  labels: {{- include "imagebump.labels" . | nindent 4 }}
spec:
  # Each shard has an address of its own, since it knows only its own repositories.
  clusterIP: None
  selector: {{- include "imagebump.labels" . | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "imagebump.name" . }}
  labels: {{- include "imagebump.labels" . | nindent 4 }}
spec:
  serviceName: {{ include "imagebump.name" . }}
  replicas: {{ .Values.shards }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "imagebump.labels" . | nindent 6 }}
  template: {{- include "imagebump.pod" . | nindent 4 }}
{{- end }}
