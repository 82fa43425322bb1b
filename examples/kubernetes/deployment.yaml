# The bot as a service: a schedule, webhooks, metrics and a status page. First:
#   kubectl create secret generic imagebump --from-file=token=FILE \
#     --from-file=webhook-secret=FILE --from-file=status-token=FILE
apiVersion: v1
kind: ConfigMap
metadata:
  name: imagebump
data:
  settings.yaml: |
    schedule: "*/15 * * * *"
    listen: 0.0.0.0:8080
    webhookSecretFile: /secrets/webhook-secret
    statusTokenFile: /secrets/status-token
    repositories:
      - url: https://github.com/OWNER/NAME
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: imagebump
spec:
  # A second replica would do the same work again.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: imagebump}
  template:
    metadata:
      labels: {app.kubernetes.io/name: imagebump}
    spec:
      automountServiceAccountToken: false
      # The Service below would otherwise set IMAGEBUMP_* variables.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: imagebump
          image: registry.example.com/imagebump:0.2.0 # your build of the Dockerfile
          args: [serve, --config=/etc/imagebump/settings.yaml, --log-format=json]
          env:
            - {name: IMAGEBUMP_TOKEN_FILE, value: /secrets/token}
          ports:
            - {name: http, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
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
        - {name: settings, configMap: {name: imagebump}}
        - {name: secrets, secret: {secretName: imagebump}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: imagebump
spec:
  selector: {app.kubernetes.io/name: imagebump}
  ports:
    - {name: http, port: 8080, targetPort: http}
