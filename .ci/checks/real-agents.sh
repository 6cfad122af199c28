#!/usr/bin/env bash
# Runs the presets' real CLIs, and two ACP agents, against the stand-in model API, cut off from the network.
# It needs Linux, root, node and python3.
set -euo pipefail
cache=$(realpath -m "${PMB_CI_CACHE:-target/ci}")

agents=(@anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.4 @google/gemini-cli@0.72.0 opencode-ai@1.19.5
  @qwen-code/qwen-code@0.15.10)
for agent in "${agents[@]}"; do
  if ! grep -qs "\"version\": \"${agent##*@}\"" "$cache/agents/node_modules/${agent%@*}/package.json"; then
    npm install --prefix "$cache/agents" --ignore-scripts --no-audit --no-fund --save-exact "${agents[@]}"
  fi
done

# Claude Code's sandbox needs bwrap and socat, and the lab needs ip.
system=/usr/sbin:/usr/bin:/sbin:/bin
has() { PATH=$cache/sandbox/bin:$system command -v "$1" >/dev/null; }
if ! { has bwrap && has socat; } && command -v micromamba >/dev/null; then
  micromamba create --yes --quiet --prefix "$cache/sandbox" --channel conda-forge bubblewrap=0.11.1 socat=1.8.1.3
fi
if ! { has bwrap && has socat && has ip && has ps; }; then
  apt-get update -qq
  apt-get install -qq --yes --no-install-recommends bubblewrap socat iproute2 procps
fi

# The folders that hold node and python3 may hold the user's own agents too, so only links to those two go on PATH.
mkdir -p "$cache/agents/runtimes"
ln -sf "$(node -p process.execPath)" "$cache/agents/runtimes/node"
ln -sf "$(python3 -c 'import os, sys; print(os.path.realpath(sys.executable))')" "$cache/agents/runtimes/python3"

export LAB_AGENTS=$cache/agents/node_modules LAB_PATH=$cache/agents/runtimes:$cache/sandbox/bin:$system
cargo test --locked --test it --no-run
unshare -n cargo test --locked --offline --test it -- --ignored --test-threads 2 brainstorm::real_agents
