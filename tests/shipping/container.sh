#!/usr/bin/env bash
set -euo pipefail

usage() {
  cat <<'END'
Builds the Dockerfile with buildah on base images that are made here, and runs the tests named
real_container in it. Needs root, buildah, mmdebstrap, jq, Rust and Debian's package mirror.

  tests/shipping/container.sh [build | test]     by default both

PROFILE=dev builds the binary without optimising it. The base images, the image and cargo's target
folder are kept in ~/.cache/imagebump-tests/container.
END
}

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
# shellcheck source=tests/servers/common.sh
source "$root/tests/servers/common.sh"
work=$cache/container
cargo_home=${CARGO_HOME:-$HOME/.cargo}

buildah() {
  BUILDAH_ISOLATION=chroot command buildah --storage-driver vfs --root "$work/storage" --runroot "$work/run" "$@"
}

# make_base NAME PACKAGES [CONFIG-FLAG...]: Debian's minimal system, less what its slim images leave out.
make_base() {
  local name=$1 packages=$2 container
  shift 2
  buildah inspect --type image "$name" >/dev/null 2>&1 && return
  say "making the base image $name"
  mmdebstrap --quiet --variant=minbase ${packages:+"--include=$packages"} \
    --dpkgopt='path-exclude=/usr/share/'{doc,info,locale,man}'/*' \
    "$(sed -n 's/^ARG RUNTIME_IMAGE=.*:\(.*\)-slim$/\1/p' "$root/Dockerfile")" "$work/base.tar"
  container=$(buildah from scratch)
  buildah add --quiet "$container" "$work/base.tar" /
  buildah config --env PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$@" "$container"
  buildah commit --quiet --rm "$container" "$name"
  rm "$work/base.tar"
}

# This machine's toolchain and crates are mounted, in place of those that the real builder has or fetches.
build() {
  local toolchain
  toolchain=$(rustc --print sysroot)
  mkdir -p "$work/target"
  cargo fetch --quiet --locked --manifest-path "$root/Cargo.toml"
  make_base localhost/runtime-base ''
  make_base localhost/build-base gcc,libc6-dev \
    --env PATH=/toolchain/bin:/usr/bin:/bin --env CARGO_HOME="$cargo_home" --env CARGO_NET_OFFLINE=true
  buildah bud --pull-never --tag localhost/imagebump --build-arg "PROFILE=${PROFILE:-release}" \
    --build-arg BUILD_IMAGE=localhost/build-base --build-arg RUNTIME_IMAGE=localhost/runtime-base \
    --volume "$toolchain:/toolchain:ro" --volume "$cargo_home/registry:$cargo_home/registry" \
    --volume "$work/target:/src/target" "$root"
  buildah rm --all >/dev/null
  buildah rmi --prune >/dev/null
}

run_tests() {
  local container
  buildah rm --all >/dev/null
  container=$(buildah from --pull-never localhost/imagebump)
  IMAGEBUMP_TEST_IMAGE_ROOT=$(buildah mount "$container")
  IMAGEBUMP_TEST_IMAGE_CONFIG=$(buildah inspect --type image localhost/imagebump | jq -c .OCIv1.config)
  export IMAGEBUMP_TEST_IMAGE_ROOT IMAGEBUMP_TEST_IMAGE_CONFIG
  say "the image holds $(du -sm --apparent-size "$IMAGEBUMP_TEST_IMAGE_ROOT" | cut -f 1) MiB," \
    "$(du -m "$IMAGEBUMP_TEST_IMAGE_ROOT/usr/local/bin/imagebump" | cut -f 1) of them the binary"
  "$root/tests/run" real_container
}

case ${1-} in
  build) build ;;
  test) run_tests ;;
  '')
    build
    run_tests
    ;;
  *)
    usage >&2
    exit 2
    ;;
esac
