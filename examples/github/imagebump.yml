# Copy to .github/workflows/. Replace OWNER with the account that holds your copy of imagebump.
name: imagebump
on:
  schedule: [{cron: "17,47 * * * *"}]
  workflow_dispatch:
  # For `autoMerge`: a run as soon as your workflow named CI has checked a pull request.
  workflow_run: {workflows: [CI], types: [completed], branches: ["imagebump/**"]}
permissions:
  contents: write
  pull-requests: write
  issues: write # for `dashboard: true` in .imagebump.yaml
  checks: read
  statuses: read
concurrency: imagebump
jobs:
  bump:
    runs-on: ubuntu-latest
    steps:
      - uses: OWNER/imagebump@v0.2.0
