#!/usr/bin/env bash
# Type-checks the whole crate for macOS. Nothing is linked or run, so no C is compiled and no SDK is needed.
set -euo pipefail
cache=$(realpath -m "${PMB_CI_CACHE:-target/ci}")/macos
target=aarch64-apple-darwin
# The compiler and its standard libraries must be of one version.
version=1.96.0
rust=$cache/rust-$version

if ! [[ -d $rust/lib/rustlib/$target ]]; then
  # The system's C compiler will do for the build scripts, so the one that this package asks for is left out.
  micromamba create --yes --quiet --prefix "$rust" --channel conda-forge --no-deps \
    "rust=$version" "rust-std-$(uname -m)-unknown-linux-gnu=$version" "rust-std-$target=$version"
fi

# The build scripts of C libraries get a compiler and an archiver that do nothing.
PATH=$rust/bin:$PATH CC_aarch64_apple_darwin=true AR_aarch64_apple_darwin=true \
  cargo check --locked --all-targets --target "$target" --target-dir "$cache/target"
