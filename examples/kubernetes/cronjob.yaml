# One pass every 15 minutes. First:
#   kubectl create secret generic imagebump --from-file=token=FILE
apiVersion: batch/v1
kind: CronJob
metadata:
  name: imagebump
spec:
  schedule: "*/15 * * * *"
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 600
  jobTemplate:
    spec:
      # The next pass is the retry.
      backoffLimit: 0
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
              args: [run, "--repo=https://github.com/OWNER/NAME"]
              env:
                - {name: IMAGEBUMP_TOKEN_FILE, value: /secrets/token}
              resources:
                requests: {cpu: 100m, memory: 128Mi}
                limits: {memory: 1Gi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: secrets, mountPath: /secrets, readOnly: true}
                - {name: tmp, mountPath: /tmp}
          volumes:
            - {name: secrets, secret: {secretName: imagebump}}
            - {name: tmp, emptyDir: {}}
