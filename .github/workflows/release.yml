name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions: {}

jobs:
  build:
    strategy:
      matrix:
        include:
          - { os: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { os: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { os: macos-15-intel, target: x86_64-apple-darwin }
          - { os: macos-15, target: aarch64-apple-darwin }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    permissions:
      contents: read
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: rustup toolchain install stable --profile minimal --target "$TARGET"
      # A binary needs the glibc that it was linked against, or a later one. Zig links against an old one.
      - name: Build for Linux
        if: runner.os == 'Linux'
        run: |
          python3 -m venv "$RUNNER_TEMP/zig"
          source "$RUNNER_TEMP/zig/bin/activate"
          pip install cargo-zigbuild==0.24.1 ziglang==0.17.1
          cargo +stable zigbuild --locked --release --target "$TARGET.2.28"
      - name: Build for macOS
        if: runner.os == 'macOS'
        run: cargo +stable build --locked --release --target "$TARGET"
      - name: Try the binary
        run: |
          pmb=$PWD/target/$TARGET/release/pmb
          if [ "$("$pmb" --version)" != "pmb ${GITHUB_REF_NAME#v}" ]; then
            echo "::error::The tag is not the version in Cargo.toml."
            exit 1
          fi
          "$pmb" -C "$RUNNER_TEMP" demo
      - name: Pack the archive and the wheel
        run: python3 packaging/pack.py binary "$TARGET" "target/$TARGET/release/pmb"
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.target }}
          path: dist
          if-no-files-found: error

  pack-npm:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v8
        with:
          path: dist
          merge-multiple: true
      - run: python3 packaging/pack.py npm --repository "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
      - uses: actions/upload-artifact@v7
        with:
          name: npm
          path: dist/*.tgz
          if-no-files-found: error

  # Only this job and the next may publish, and they run no code of the repository or its dependencies.
  publish:
    needs: pack-npm
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true
      - name: Publish with checksums
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum pmb* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes pmb* SHA256SUMS

  # Off until both registries trust this workflow; docs/installing.md has the steps.
  registries:
    if: vars.PUBLISH_PACKAGES == 'true'
    needs: publish
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true
      - run: pipx run uv==0.14.0 publish --trusted-publishing always ./*.whl
      - run: |
          if [[ $GITHUB_REF_NAME == *-* ]]; then tag=next; else tag=latest; fi
          npx --yes npm@11 publish --tag "$tag" ./*.tgz
