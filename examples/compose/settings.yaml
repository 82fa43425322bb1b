schedule: "*/15 * * * *"
# Inside the container. compose.yaml publishes it on the host's loopback only,
# so the status page needs no token.
listen: 0.0.0.0:8080
statusPublic: true
repositories:
  - url: https://github.com/OWNER/NAME
