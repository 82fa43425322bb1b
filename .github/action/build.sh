#!/usr/bin/env bash
# Builds the Action's own source into FOLDER, unless the cache has put a working program there.
set -euo pipefail
# shellcheck source=.github/action/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

if "$FOLDER/imagebump" --version >/dev/null 2>&1; then
  echo "Using the build from the cache."
  exit
fi

work=$(mktemp -d "$RUNNER_TEMP/imagebump.XXXXXX")
trap 'rm -rf "$work"' EXIT
# Away from the workspace, whose toolchain file and cargo settings are for another project.
cd "$work"

needed=$(manifest rust-version)
cargo=(cargo)
present=$(cargo --version 2>/dev/null | cut -d ' ' -f 2) || true
if ((10#0$(cut -d . -f 2 <<<"$present") < ${needed#1.})); then
  command -v rustup >/dev/null ||
    fail "no release matches this source, and a build needs Rust $needed: install it in an earlier step, or name a release in the uses line"
  rustup toolchain install "$needed" --profile minimal --no-self-update
  cargo=(rustup run "$needed" cargo)
fi

echo "::group::Building imagebump, which takes some minutes"
# Crates' build scripts get what a build needs, and none of the step's secrets.
for name in $(compgen -e); do
  case $name in
    PATH | HOME | TMPDIR | CARGO_* | RUST* | CC | CXX | AR | *FLAGS | SDKROOT | DEVELOPER_DIR) ;;
    SSL_CERT_* | *_proxy | *_PROXY) ;;
    *) export -n "${name?}" ;;
  esac
done
# Some runners give every step the Action's inputs, under names that bash cannot hold.
env -u INPUT_APP-KEY \
  "${cargo[@]}" build --locked --release --manifest-path "$source_root/Cargo.toml" \
  --config "$source_root/.cargo/config.toml" --target-dir "$work"
echo "::endgroup::"
put "$work/release/imagebump" "$FOLDER"
echo built=true >>"$GITHUB_OUTPUT"
