{{/* A CronJob's name may have 52 characters. */}}
{{- define "imagebump.name" -}}
{{- contains "imagebump" .Release.Name | ternary .Release.Name (print .Release.Name "-imagebump") | trunc 52 | trimSuffix "-" -}}
{{- end }}

{{- define "imagebump.labels" -}}
app.kubernetes.io/name: imagebump
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "imagebump.settings" -}}
{{- merge (deepCopy .Values.settings) (dict "listen" "0.0.0.0:8080" "schedule" .Values.schedule) | toYaml -}}
{{- end }}

{{- define "imagebump.pod" -}}
{{- $isBot := eq .Values.mode "bot" -}}
metadata:
  labels:
    {{- merge (include "imagebump.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 4 }}
  annotations:
    {{- merge (dict "checksum/settings" (include "imagebump.settings" . | sha256sum)) .Values.podAnnotations | toYaml | nindent 4 }}
spec:
  restartPolicy: {{ $isBot | ternary "Always" "Never" }}
  serviceAccountName: {{ .Values.serviceAccountName | quote }}
  automountServiceAccountToken: false
  # A Service would otherwise set IMAGEBUMP_* variables.
  enableServiceLinks: false
  terminationGracePeriodSeconds: 60
  imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
  nodeSelector: {{ toJson .Values.nodeSelector }}
  tolerations: {{ toJson .Values.tolerations }}
  securityContext:
    runAsNonRoot: true
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: imagebump
      image: {{ .Values.image | quote }}
      args:
        - {{ $isBot | ternary "serve" "run" }}
        - --config=/etc/imagebump/settings.yaml
        - --shard=$(SHARD)/{{ .Values.shards }}
        - --log-format=json
      env:
        - name: SHARD
          valueFrom:
            fieldRef:
              fieldPath: metadata.labels['{{ $isBot | ternary "apps.kubernetes.io/pod-index" "batch.kubernetes.io/job-completion-index" }}']
        {{- range .Values.env }}
        - {{ toJson . }}
        {{- end }}
      {{- if $isBot }}
      ports:
        - {name: http, containerPort: 8080}
      livenessProbe:
        httpGet: {path: /healthz, port: http}
        periodSeconds: 20
        timeoutSeconds: 10
      readinessProbe:
        httpGet: {path: /readyz, port: http}
        timeoutSeconds: 5
      {{- end }}
      resources: {{ toJson .Values.resources }}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: settings, mountPath: /etc/imagebump, readOnly: true}
        - {name: secrets, mountPath: /secrets, readOnly: true}
        - {name: tmp, mountPath: /tmp}
  volumes:
    - {name: settings, configMap: {name: {{ include "imagebump.name" . }}}}
    - {name: secrets, secret: {secretName: {{ .Values.secretName | quote }}}}
    - {name: tmp, emptyDir: {}}
{{- end }}
