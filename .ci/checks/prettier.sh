#!/usr/bin/env bash
# Holds what pmb writes into .pm/ against the real prettier. It needs node.
set -euo pipefail
tools=$(realpath -m "${PMB_CI_CACHE:-target/ci}/prettier")
version=3.10.3

if ! grep -qs "\"version\": \"$version\"" "$tools/node_modules/prettier/package.json"; then
  npm install --prefix "$tools" --ignore-scripts --no-audit --no-fund --save-exact "prettier@$version"
fi

PRETTIER=$tools/node_modules/prettier/bin/prettier.cjs \
  cargo test --locked --test it -- --ignored board::prettier
