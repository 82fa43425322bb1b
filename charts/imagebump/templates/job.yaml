{{- if eq .Values.mode "job" }}
{{- if .Values.settings.notify }}
{{- fail "`notify` needs `mode: bot`: a job keeps no cache, so each pass would repeat every message" }}
{{- end }}
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ include "imagebump.name" . }}
  labels: {{- include "imagebump.labels" . | nindent 4 }}
spec:
  schedule: {{ .Values.schedule | quote }}
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 600
  jobTemplate:
    spec:
      completionMode: Indexed
      completions: {{ .Values.shards }}
      parallelism: {{ .Values.shards }}
      # The next pass is the retry, and one shard's failure does not end the others.
      backoffLimitPerIndex: 0
      activeDeadlineSeconds: {{ .Values.deadlineSeconds }}
      template: {{- include "imagebump.pod" . | nindent 8 }}
{{- end }}
