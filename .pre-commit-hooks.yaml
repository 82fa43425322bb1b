# Each hook checks the whole repository, since a marker and its policy lie in different files.
# It always runs: markers are not only in YAML, and deleting a file can break one.
- id: imagebump-check
  name: imagebump check
  description: Finds mistakes in image markers, policies and settings. Builds imagebump with Cargo.
  entry: imagebump check
  language: rust
  always_run: true
  pass_filenames: false

- id: imagebump-check-binary
  name: imagebump check
  description: Finds mistakes in image markers, policies and settings. Downloads the release.
  entry: .github/action/hook.sh
  language: script
  always_run: true
  pass_filenames: false

- id: imagebump-check-system
  name: imagebump check
  description: Finds mistakes in image markers, policies and settings. Uses the imagebump on PATH.
  entry: imagebump check
  language: system
  always_run: true
  pass_filenames: false
