# Each hook checks the whole repository, since a marker and its policy lie in different files.
- id: imagebump-check
  name: imagebump check
  description: Finds mistakes in Flux image markers, policies and automations. Builds imagebump with Cargo.
  entry: imagebump check
  language: rust
  files: '(\.ya?ml|(^|/)Kustomization)$'
  pass_filenames: false

- id: imagebump-check-binary
  name: imagebump check
  description: Finds mistakes in Flux image markers, policies and automations. Downloads the release.
  entry: .github/action/hook.sh
  language: script
  files: '(\.ya?ml|(^|/)Kustomization)$'
  pass_filenames: false

- id: imagebump-check-system
  name: imagebump check
  description: Finds mistakes in Flux image markers, policies and automations. Uses the imagebump on PATH.
  entry: imagebump check
  language: system
  files: '(\.ya?ml|(^|/)Kustomization)$'
  pass_filenames: false
