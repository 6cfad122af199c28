#!/usr/bin/env bash
# Installs the committed pmb from git and from its packaged crate, and has each run the demo outside the checkout.
set -euo pipefail
CARGO_TARGET_DIR=$(realpath -m "${PMB_CI_CACHE:-target/ci}")/install
export CARGO_TARGET_DIR
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

runs_demo() {
  mkdir "$scratch/$1/home"
  (cd "$scratch/$1/home" && env -i PATH="$PATH" HOME="$PWD" TMPDIR="$PWD" ../bin/pmb demo)
}

git clone --quiet . "$scratch/clone"
cd "$scratch"
cargo install --debug --locked --root from-git --git "file://$scratch/clone"

cargo package --locked --no-verify --manifest-path clone/Cargo.toml
crate=$(from-git/bin/pmb --version | tr ' ' -)
tar -xzmf "$CARGO_TARGET_DIR/package/$crate.crate"
cargo install --debug --locked --root from-crate --path "$crate"

rm -rf clone "$crate"
runs_demo from-git
runs_demo from-crate
