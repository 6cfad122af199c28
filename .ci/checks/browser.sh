#!/usr/bin/env bash
# Lints and type-checks the web page's script, and drives the page in headless Chromium, cut off from the network.
# It needs Linux, root and node.
set -euo pipefail
tools=$(realpath -m "${PMB_CI_CACHE:-target/ci}/browser")

packages=(playwright-core@1.64.1 typescript@7.1.2 @biomejs/biome@2.6.12 @types/node@26.6.12)
for package in "${packages[@]}"; do
  if ! grep -qs "\"version\": \"${package##*@}\"" "$tools/node_modules/${package%@*}/package.json"; then
    npm install --prefix "$tools" --ignore-scripts --no-audit --no-fund --save-exact "${packages[@]}"
  fi
done
if ! { command -v chromium && command -v ip && command -v shellcheck; } >/dev/null; then
  apt-get update -qq
  apt-get install -qq --yes --no-install-recommends chromium fonts-liberation iproute2 shellcheck
fi
shellcheck "$0" .ci/checks/terminal.sh

# The scripts are checked and run beside the packages, where their imports resolve.
cp templates/web/pmb.{js,css} tests/it/views/browser.mjs "$tools"
(
  cd "$tools"
  PATH=$tools/node_modules/.bin:$PATH
  biome lint --error-on-warnings --skip=style/noDescendingSpecificity pmb.js pmb.css browser.mjs
  biome format --indent-style=space --line-width=120 pmb.js browser.mjs
  tsc --noEmit --allowJs --checkJs --strict --skipLibCheck --target es2023 --module nodenext --types node pmb.js browser.mjs
)

cargo test --locked --test it --no-run
BROWSER_DRIVER=$tools/browser.mjs unshare -n sh -c \
  'ip link set lo up && exec cargo test --locked --offline --test it -- --ignored --test-threads 2 views::browser'
