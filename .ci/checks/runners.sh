#!/usr/bin/env bash
# Runs the loop on Python, Node, Rust and Go projects with their real tools. It needs python3 and node.
set -euo pipefail
tools=$(realpath -m "${PMB_CI_CACHE:-target/ci}/runners")

if ! command -v go >/dev/null || ! command -v git-lfs >/dev/null; then
  apt-get update -qq
  apt-get install -qq -y golang-go git-lfs >/dev/null
fi
if [ ! -x "$tools/python/bin/poetry" ]; then
  python3 -m venv "$tools/python"
  "$tools/python/bin/pip" install -q pytest uv poetry
fi
if [ ! -x "$tools/node/node_modules/.bin/bun" ]; then
  npm install --prefix "$tools/node" --no-audit --no-fund pnpm@10 yarn@1 bun
fi

# The tests get these programs and no others, so that they can find no agent.
rm -rf "${tools:?}/bin"
mkdir -p "$tools/bin"
for program in node npm go git-lfs make cc ld as; do
  ln -s "$(command -v "$program")" "$tools/bin/"
done
ln -s "$(python3 -c 'import sys; print(sys.executable)')" "$tools/bin/python3"
ln -s "$(rustc --print sysroot)"/bin/{cargo,rustc,rustdoc} "$tools"/node/node_modules/.bin/{pnpm,yarn,bun} "$tools/bin/"

PMB_TEST_TOOLS=$tools/python/bin:$tools/bin PMB_TEST_CACHE=$tools/cache \
  cargo test --locked --test it -- --ignored prove::
