apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "imagebump.name" . }}
  labels: {{- include "imagebump.labels" . | nindent 4 }}
data:
  settings.yaml: |
    {{- include "imagebump.settings" . | nindent 4 }}
