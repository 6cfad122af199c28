#!/usr/bin/env bash
# Lints the workflows that pmb writes, this repository's own, and the scripts under .ci.
set -euo pipefail
shopt -s nullglob
tools=$(realpath -m "${PMB_CI_CACHE:-target/ci}")/workflows

if ! [[ -x $tools/bin/actionlint && -x $tools/bin/shellcheck ]]; then
  micromamba create --yes --quiet --prefix "$tools" --channel conda-forge actionlint=1.7.12 shellcheck=0.11.0
fi

"$tools/bin/shellcheck" .ci/run .ci/checks/*.sh tests/fuzz/run.sh
own=(.github/workflows/*.yml .github/workflows/*.yaml)
if [ ${#own[@]} -gt 0 ]; then
  "$tools/bin/actionlint" -shellcheck "$tools/bin/shellcheck" "${own[@]}"
fi
WORKFLOW_TOOLS=$tools/bin cargo test --locked --test it -- --ignored review::workflows
