# Shows faults in markers and policies on a pull request's changed files.
name: imagebump check
on:
  pull_request:
  # Without a release, only a build on the default branch is cached for every pull request.
  push: {branches: [main]}
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: OWNER/imagebump@v0.2.0
        with:
          command: check
          strict: true
