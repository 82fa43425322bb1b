apiVersion: batch/v1
kind: CronJob
metadata:
  name: worker
  namespace: shop
spec:
  schedule: "0 * * * *"
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: worker
              image: ghcr.io/acme/worker:main-3f2a9c1-1700000000 # {"$imagepolicy": "flux-system:worker"}
