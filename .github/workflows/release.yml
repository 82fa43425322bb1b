# Pushing the tag vVERSION, with the version of Cargo.toml, publishes the binaries, the wheels and the
# image, each with its provenance.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  version:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    outputs:
      image: ${{ steps.names.outputs.image }}
      version: ${{ steps.names.outputs.version }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - id: names
        run: |
          # shellcheck source=/dev/null
          source .github/action/common.sh
          version=$(manifest version)
          [[ $GITHUB_REF_NAME == "v$version" ]] || fail "the tag must be v$version, as in Cargo.toml"
          [[ $(manifest repository) == "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" ]] ||
            echo "::warning::cargo binstall will not find this release: set repository in Cargo.toml"
          echo "version=$version" >>"$GITHUB_OUTPUT"
          echo "image=ghcr.io/${GITHUB_REPOSITORY,,}" >>"$GITHUB_OUTPUT"

  binary:
    needs: version
    strategy:
      matrix:
        include:
          # Static, so that they run whatever C library a runner or a job's container has.
          - {runner: ubuntu-24.04, target: x86_64-unknown-linux-musl, tags: manylinux2014 musllinux_1_2}
          - {runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl, tags: manylinux2014 musllinux_1_2}
          - {runner: macos-15-intel, target: x86_64-apple-darwin}
          - {runner: macos-15, target: aarch64-apple-darwin}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      TARGET: ${{ matrix.target }}
      TAGS: ${{ matrix.tags }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - if: runner.os == 'Linux'
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq musl-tools
          echo "CC_${TARGET//-/_}=musl-gcc" >>"$GITHUB_ENV"
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET"
      - run: |
          # shellcheck disable=SC2086 # Each tag is a word.
          pipx run maturin==1.17.3 build --profile dist --target "$TARGET" --out dist ${TAGS:+--compatibility $TAGS}
      - run: |
          "target/$TARGET/dist/imagebump" demo
          .github/action/package.sh archive "target/$TARGET/dist/imagebump" dist
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.target }}
          path: dist
          if-no-files-found: error

  image:
    needs: version
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, architecture: amd64}
          - {runner: ubuntu-24.04-arm, architecture: arm64}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    permissions:
      contents: read
      packages: write
    env:
      IMAGE: ${{ needs.version.outputs.image }}:${{ needs.version.outputs.version }}-${{ matrix.architecture }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: |
          docker build --tag "$IMAGE" --build-arg PROFILE=dist \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --label "org.opencontainers.image.revision=$GITHUB_SHA" \
            --label "org.opencontainers.image.version=${GITHUB_REF_NAME#v}" .
          docker run --rm --read-only --user 12345:12345 --cap-drop ALL "$IMAGE" demo
      - env:
          TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker push "$IMAGE"

  publish:
    needs: [version, binary, image]
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      attestations: write
      contents: write
      id-token: write
      packages: write
    env:
      NAME: ${{ needs.version.outputs.image }}
      VERSION: ${{ needs.version.outputs.version }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v7
        with:
          path: dist
          merge-multiple: true
      - run: .github/action/package.sh index dist
      - id: image
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          tags=(--tag "$NAME:$VERSION")
          [[ $VERSION == *-* ]] || tags+=(--tag "$NAME:latest")
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker buildx imagetools create "${tags[@]}" "$NAME:$VERSION-amd64" "$NAME:$VERSION-arm64"
          digest=$(docker buildx imagetools inspect "$NAME:$VERSION" --format '{{json .Manifest}}' | jq -r .digest)
          echo "digest=$digest" >>"$GITHUB_OUTPUT"
          echo "$NAME:$VERSION@$digest" >dist/IMAGE
      # Most plans have no attestations in a private repository.
      - if: ${{ !github.event.repository.private }}
        uses: actions/attest-build-provenance@v3
        with:
          subject-checksums: dist/SHA256SUMS
      - if: ${{ !github.event.repository.private }}
        uses: actions/attest-build-provenance@v3
        with:
          subject-name: ${{ env.NAME }}
          subject-digest: ${{ steps.image.outputs.digest }}
          push-to-registry: true
      - env:
          GH_TOKEN: ${{ github.token }}
        run: |
          flags=(--verify-tag --generate-notes)
          [[ $VERSION != *-* ]] || flags+=(--prerelease)
          gh release create "$GITHUB_REF_NAME" "${flags[@]}" dist/*

  # Only the copy that owns the name on PyPI sets this variable.
  wheels:
    needs: publish
    if: vars.PUBLISH_WHEELS == 'true'
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    environment: pypi
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          path: dist
          merge-multiple: true
      - run: rm dist/*.tar.gz
      - uses: pypa/gh-action-pypi-publish@release/v1
