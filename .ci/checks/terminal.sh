#!/usr/bin/env bash
# Drives `pmb watch` under tmux.
set -euo pipefail
if ! command -v tmux >/dev/null; then
  apt-get update -qq
  apt-get install -qq --yes --no-install-recommends tmux
fi
cargo test --locked --test it -- --ignored views::terminal
