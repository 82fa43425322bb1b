# shellcheck shell=bash
# Shared by the Action's scripts, which keep to what macOS's bash 3.2 has.

source_root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)

# The text must be the script's own, since it is not escaped.
fail() {
  echo "::error title=imagebump::$*"
  exit 1
}

sha256() {
  if command -v sha256sum >/dev/null; then sha256sum "$@"; else shasum -a 256 "$@"; fi
}

# manifest KEY: a string of Cargo.toml's [package].
manifest() {
  sed -n "s/^$1 = \"\(.*\)\"\$/\1/p" "$source_root/Cargo.toml" | head -n 1
}

# A hash of the files that the binary is made from. A release is used only if it has the same.
source_hash() (
  cd "$source_root" || exit
  local file files=()
  while IFS= read -r file; do
    files+=("$file")
  done < <(find .cargo Cargo.toml Cargo.lock src examples/fleet -type f | LC_ALL=C sort)
  sha256 "${files[@]}" | sha256 | cut -c 1-64
)

# This machine's part of an archive's name.
platform() {
  local system processor
  case $(uname -s) in
    Linux) system=linux ;;
    Darwin) system=macos ;;
    *) return 1 ;;
  esac
  processor=$(uname -m)
  echo "$system-${processor/#arm64/aarch64}"
}

archive_name() {
  echo "imagebump-$(manifest version)-$(platform).tar.gz"
}

# put PROGRAM FOLDER: in one step, since the jobs of a self-hosted machine may share the folder.
put() {
  mkdir -p "$2"
  install -m 755 "$1" "$2/imagebump.$$"
  mv -f "$2/imagebump.$$" "$2/imagebump"
}
