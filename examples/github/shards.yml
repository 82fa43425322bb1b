# Many repositories on three machines, as a GitHub App. Each falls to exactly one job.
name: imagebump
on:
  schedule: [{cron: "17 * * * *"}]
  workflow_dispatch:
permissions: {}
concurrency: imagebump
jobs:
  bump:
    strategy:
      fail-fast: false
      matrix:
        shard: [0/3, 1/3, 2/3]
    runs-on: ubuntu-latest
    steps:
      - uses: OWNER/imagebump@v0.2.0
        with:
          shard: ${{ matrix.shard }}
          app-id: ${{ vars.IMAGEBUMP_APP_ID }}
          app-key: ${{ secrets.IMAGEBUMP_APP_KEY }}
          settings: |
            repositories:
              - url: https://github.com/acme/fleet
              - url: https://github.com/acme/edge
              - url: https://github.com/acme/platform
