#!/usr/bin/env bash
# The pre-commit hook that needs no Rust. It fetches the release of the commit that pre-commit has
# cloned, once, and keeps it in that clone.
set -euo pipefail
# shellcheck source=.github/action/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

folder=$source_root/target/hook
if [[ ! -x $folder/imagebump ]]; then
  # A hook's variables name the repository that is being committed to, so the file is named here.
  origin=$(git config --file "$source_root/.git/config" remote.origin.url)
  origin=$(sed -E 's#^(ssh://)?git@([^:/]+)[:/]#https://\2/#; s#(\.git)?/*$##' <<<"$origin")
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  fetch_release "$origin" "$work" "$folder"
fi
if [[ ! -x $folder/imagebump ]]; then
  echo "Set \`rev\` to the tag of a public release, or use the hook imagebump-check, which builds the program." >&2
  exit 1
fi
"$folder/imagebump" check "$@"
