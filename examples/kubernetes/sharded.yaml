# Many repositories over three pods: an Indexed Job every 15 minutes. First:
#   kubectl create secret generic imagebump --from-file=token=FILE
apiVersion: v1
kind: ConfigMap
metadata:
  name: imagebump-sharded
data:
  settings.yaml: |
    repositories:
      - url: https://github.com/OWNER/fleet
      - url: https://github.com/OWNER/edge
      - url: https://github.com/OWNER/platform
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: imagebump-sharded
spec:
  schedule: "*/15 * * * *"
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 600
  jobTemplate:
    spec:
      completionMode: Indexed
      # Keep `completions` equal to the N of --shard, or some repositories are never served.
      completions: 3
      parallelism: 3
      # One shard's failure does not end the others.
      backoffLimitPerIndex: 0
      activeDeadlineSeconds: 840
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: imagebump
              image: registry.example.com/imagebump:0.2.0 # your build of the Dockerfile
              args: [run, --config=/etc/imagebump/settings.yaml, --shard=$(SHARD)/3]
              env:
                - {name: IMAGEBUMP_TOKEN_FILE, value: /secrets/token}
                - name: SHARD
                  valueFrom:
                    fieldRef:
                      fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
              resources:
                requests: {cpu: 100m, memory: 128Mi}
                limits: {memory: 1Gi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: settings, mountPath: /etc/imagebump, readOnly: true}
                - {name: secrets, mountPath: /secrets, readOnly: true}
                - {name: tmp, mountPath: /tmp}
          volumes:
            - {name: settings, configMap: {name: imagebump-sharded}}
            - {name: secrets, secret: {secretName: imagebump}}
            - {name: tmp, emptyDir: {}}
