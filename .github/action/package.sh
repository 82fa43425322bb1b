#!/usr/bin/env bash
# Makes the files of a release, as fetch.sh expects them.
#
#   package.sh archive PROGRAM FOLDER   this machine's archive
#   package.sh index FOLDER             SOURCE, and SHA256SUMS of it and all archives and wheels
set -euo pipefail
# shellcheck source=.github/action/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

case ${1-} in
  archive)
    mkdir -p "$3"
    tar -czf "$3/$(archive_name)" -C "$source_root" LICENSE -C "$(cd "$(dirname "$2")" && pwd)" imagebump
    ;;
  index)
    cd "$2"
    source_hash >SOURCE
    sha256 SOURCE imagebump-* >SHA256SUMS
    ;;
  *) fail "usage: package.sh archive PROGRAM FOLDER, or package.sh index FOLDER" ;;
esac
