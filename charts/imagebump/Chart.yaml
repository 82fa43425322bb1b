apiVersion: v2
name: imagebump
description: Opens pull requests for new images and charts, as a bot or a scheduled job.
version: 0.2.0
# Shards need the label of a pod's index, and a job's limit of retries for each index.
kubeVersion: ">=1.29.0-0"
