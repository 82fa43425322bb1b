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

# fetch_release REPOSITORY_URL WORK FOLDER: puts the program into FOLDER, if a release has this source.
fetch_release() {
  local release archive work=$2
  release=$1/releases/download/v$(manifest version)
  archive=$(archive_name)
  download() {
    curl --fail --silent --location --proto-redir '=https' --retry 3 --connect-timeout 15 \
      --max-time 120 --output "$work/$1" "$release/$1"
  }
  if [[ -z $1 ]] || ! download SOURCE; then
    echo "No release of this version could be found."
  elif [[ $(<"$work/SOURCE") != "$(source_hash)" ]]; then
    echo "The release of this version was made from other source."
  elif ! download SHA256SUMS || ! download "$archive"; then
    echo "The release's $archive could not be fetched."
  else
    (cd "$work" && grep -qxF "$(sha256 "$archive")" SHA256SUMS) ||
      fail "$archive does not have the checksum that its release lists, so it was not run. Run the job again; if this stays, the release has been altered"
    tar -xzf "$work/$archive" -C "$work" imagebump
    put "$work/imagebump" "$3"
    echo "Fetched $archive."
  fi
}

# put PROGRAM FOLDER: in one step, since the jobs of a self-hosted machine may share the folder.
put() {
  mkdir -p "$2"
  install -m 755 "$1" "$2/imagebump.$$"
  mv -f "$2/imagebump.$$" "$2/imagebump"
}
