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
          # The oldest runners, since a binary needs the glibc that it was built with, or a later one.
          - { os: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { os: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { os: macos-15-intel, target: x86_64-apple-darwin }
          - { os: macos-15, target: aarch64-apple-darwin }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    permissions:
      contents: read
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Build
        run: |
          rustup toolchain install stable --profile minimal --target "$TARGET"
          cargo +stable build --locked --release --target "$TARGET"
      - name: Try the binary
        run: |
          pmb=$PWD/target/$TARGET/release/pmb
          if [ "$("$pmb" --version)" != "pmb ${GITHUB_REF_NAME#v}" ]; then
            echo "::error::The tag is not the version in Cargo.toml."
            exit 1
          fi
          "$pmb" -C "$RUNNER_TEMP" demo
      - name: Pack it with its man pages and completions
        run: |
          name=pmb-$GITHUB_REF_NAME-$TARGET
          mkdir -p "$name/completions" dist
          cp "target/$TARGET/release/pmb" README.md LICENSE "$name"
          "$name/pmb" man --out "$name/man/man1"
          for shell in bash zsh fish; do
            "$name/pmb" completions "$shell" >"$name/completions/pmb.$shell"
          done
          COPYFILE_DISABLE=1 tar -czf "dist/$name.tar.gz" "$name"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist
          if-no-files-found: error

  # The only job that may write, and it runs no code of the repository or its dependencies.
  publish:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - name: Publish with checksums
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum pmb-*.tar.gz >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes pmb-*.tar.gz SHA256SUMS
