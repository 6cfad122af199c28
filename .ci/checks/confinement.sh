#!/usr/bin/env bash
# Runs the tests of confinement that need bubblewrap or python3. It needs Linux with user namespaces.
set -euo pipefail

if ! command -v bwrap >/dev/null; then
  apt-get update -qq
  apt-get install -qq --yes --no-install-recommends bubblewrap
fi
cargo test --locked --test it -- --ignored confinement::
