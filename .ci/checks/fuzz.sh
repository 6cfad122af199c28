#!/usr/bin/env bash
# Keeps the fuzz targets formatted, free of lints and in step with the library. It fuzzes nothing.
set -euo pipefail

cp tests/fuzz/manifest.toml tests/fuzz/Cargo.toml
# With pmb's own versions and target folder, most dependencies are checked already.
cp Cargo.lock tests/fuzz/
cargo fmt --check --manifest-path tests/fuzz/Cargo.toml
cargo clippy --manifest-path tests/fuzz/Cargo.toml --target-dir "${CARGO_TARGET_DIR:-target}" -- -D warnings
