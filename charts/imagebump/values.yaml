# Your build of the Dockerfile, with its tag.
image: ""
imagePullSecrets: []
# `bot` stays up and runs `serve`. `job` is a CronJob that runs `run`.
mode: bot
# The number of pods among which the repositories are divided.
shards: 1
schedule: "*/15 * * * *"
# The operator's settings file. It needs `repositories`.
settings: {}
# A Secret that is mounted at /secrets. Its key `token` is the forge's token.
secretName: imagebump
env:
  - {name: IMAGEBUMP_TOKEN_FILE, value: /secrets/token}
# For a cloud's workload identity.
serviceAccountName: ""
# A job's pass is ended after this many seconds.
deadlineSeconds: 840
resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {memory: 1Gi}
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
