# Publishes a release from a tag such as v0.2.0. It has been checked with actionlint, and has never been run.
#
# It takes the variable REGISTRY, such as registry.example.com/team, and the secrets REGISTRY_USERNAME and
# REGISTRY_PASSWORD. The image goes to REGISTRY/partywall, and the chart to REGISTRY/charts/partywall.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  RUSTUP_TOOLCHAIN: "1.95"
  REGISTRY: ${{ vars.REGISTRY }}

jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - name: Check the registry and the tag
        run: |
          : "${REGISTRY:?set the repository variable REGISTRY}"
          if ! grep -qx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml; then
            echo "The tag $GITHUB_REF_NAME is not the version in Cargo.toml." >&2
            exit 1
          fi
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: scripts/test quick

  # These systems get only the command line, and each builds its own.
  command-line:
    needs: check
    strategy:
      matrix:
        include:
          - {platform: darwin-amd64, runner: macos-15, target: x86_64-apple-darwin, program: partywall}
          - {platform: darwin-arm64, runner: macos-15, target: aarch64-apple-darwin, program: partywall}
          - {platform: windows-amd64, runner: windows-2025, target: x86_64-pc-windows-msvc, program: partywall.exe}
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET"
      - run: cargo build --locked --release --bin partywall --target "$TARGET"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: target/${{ matrix.target }}/release/${{ matrix.program }}
          if-no-files-found: error

  publish:
    needs: command-line
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          path: binaries
      - name: Install the tools
        run: |
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target aarch64-unknown-linux-gnu
          sudo apt-get update
          sudo apt-get install --yes gcc-aarch64-linux-gnu libc6-dev-arm64-cross buildah skopeo
      - name: Build
        env:
          BINARIES: binaries
        run: |
          downloads=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME
          scripts/release dist "$downloads" "$REGISTRY/partywall"
      - name: Push the image and the chart
        env:
          USERNAME: ${{ secrets.REGISTRY_USERNAME }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          version=${GITHUB_REF_NAME#v}
          skopeo login --username "$USERNAME" --password-stdin "${REGISTRY%%/*}" <<<"$PASSWORD"
          helm registry login --username "$USERNAME" --password-stdin "${REGISTRY%%/*}" <<<"$PASSWORD"
          skopeo copy --all "oci-archive:dist/partywall-$version-image.tar" "docker://$REGISTRY/partywall:$version"
          helm push dist/partywall-*.tgz "oci://$REGISTRY/charts"
      - name: Publish the binaries
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          awk -v version="${GITHUB_REF_NAME#v}" '/^## / { wanted = ($2 == version); next } wanted' CHANGELOG.md |
            sed "s|](docs/|]($GITHUB_SERVER_URL/$GITHUB_REPOSITORY/blob/$GITHUB_REF_NAME/docs/|g" >notes.md
          gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file notes.md dist/*
