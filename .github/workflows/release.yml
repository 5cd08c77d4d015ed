# UNTRIED: this workflow passes actionlint, but has never run on GitHub.
#
# A tag such as v0.2.0 builds the archive, the Debian package and the container image on x86-64 and
# Arm, and attaches the files to a draft release.
name: Release

on:
  push:
    tags: ["v[0-9]+.*"]

permissions:
  contents: read

jobs:
  packages:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    # Debian 12, so that the binary needs no glibc newer than 2.36.
    container: rust:1.100-bookworm
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Build
        run: |
          .ci/install python3-pip dpkg-dev curl systemd
          cargo build --release --locked
          test "$(target/release/gaptcha --version)" = "gaptcha ${GITHUB_REF_NAME#v}"
      - name: Test and package
        env:
          GAPTCHA_BINARY: target/release/gaptcha
        run: |
          e2e/deb
          deploy/archive dist
          deploy/deb dist
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.runner }}
          path: dist/
          if-no-files-found: error

  images:
    needs: packages
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, architecture: amd64 }
          - { runner: ubuntu-24.04-arm, architecture: arm64 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Build and push the image
        env:
          ARCHITECTURE: ${{ matrix.architecture }}
          GH_TOKEN: ${{ github.token }}
        run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}-$ARCHITECTURE
          docker build -f deploy/Dockerfile -t "$image" .
          docker run --rm "$image" --version
          docker login ghcr.io -u "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker push "$image"

  publish:
    needs: images
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - name: Push the multi-architecture manifest
        run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}
          docker login ghcr.io -u "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker buildx imagetools create -t "$image" "$image-amd64" "$image-arm64"
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true
      - name: Create a draft release
        run: |
          sha256sum gaptcha* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --verify-tag \
            --notes "See CHANGELOG.md." gaptcha* SHA256SUMS
