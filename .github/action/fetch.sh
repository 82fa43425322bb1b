#!/usr/bin/env bash
# Fetches the release that was made from the Action's own source, if there is one.
# Outputs: `folder`, the program's place; `found`, whether it is there; `key`, for a build's cache.
set -euo pipefail
# shellcheck source=.github/action/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

platform=$(platform) || fail "imagebump runs on Linux and macOS only: change the job's runs-on"
hash=$(source_hash)
folder=${RUNNER_TOOL_CACHE:-$RUNNER_TEMP}/imagebump/$hash/$platform
work=$(mktemp -d "$RUNNER_TEMP/imagebump.XXXXXX")
trap 'rm -rf "$work"' EXIT

[[ -x $folder/imagebump ]] ||
  fetch_release "${ACTION_REPOSITORY:+$GITHUB_SERVER_URL/$ACTION_REPOSITORY}" "$work" "$folder"
# A build is linked to this system's C library.
system=$(getconf GNU_LIBC_VERSION 2>/dev/null || uname -r)
{
  echo "folder=$folder"
  echo "key=imagebump-$platform-${system// /-}-$hash"
  if "$folder/imagebump" --version >/dev/null 2>&1; then echo found=true; else echo found=false; fi
} >>"$GITHUB_OUTPUT"
