apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop
spec:
  selector:
    matchLabels:
      app: web
  template:
    metadata:
      labels:
        app: web
    spec:
      containers:
        - name: web
          image: ghcr.io/acme/web:1.4.0 # {"$imagepolicy": "flux-system:web"}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: database
  namespace: shop
spec:
  interval: 10m
  chartRef:
    kind: OCIRepository
    name: database
  values:
    image:
      repository: postgres
      tag: 16.9-alpine # {"$imagepolicy": "flux-system:postgres:tag"}
