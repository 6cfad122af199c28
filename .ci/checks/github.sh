#!/usr/bin/env bash
# Runs the life of a milestone against the GitHub emulator, cut off from the network: it listens on every interface.
# It needs Linux, root and node.
set -euo pipefail
cache=$(realpath -m "${PMB_CI_CACHE:-target/ci}")/emulate
# Pinned, since `latest` has been an unrelated package of the same name, and 0.12 needs a newer node.
version=0.11.2
port=4000

if [ "${1:-}" != --isolated ]; then
  if ! grep -qs "\"version\": \"$version\"" "$cache/node_modules/emulate/package.json"; then
    npm install --prefix "$cache" --ignore-scripts --no-audit --no-fund --save-exact "emulate@$version"
  fi
  if ! command -v ip >/dev/null; then
    apt-get update -qq
    apt-get install -qq --yes --no-install-recommends iproute2
  fi
  cargo test --locked --test it --no-run
  exec unshare -n bash "$0" --isolated
fi

cat >"$cache/seed.yaml" <<'SEED'
tokens:
  owner_token: {login: octocat, scopes: [repo, user]}
  reader_token: {login: reader, scopes: [repo, user]}
github:
  users: [{login: octocat}, {login: reader}]
SEED

ip link set lo up
export PMB_TEST_EMULATOR=http://127.0.0.1:$port
node "$cache/node_modules/emulate/dist/index.js" start --service github --port $port \
  --base-url "$PMB_TEST_EMULATOR" --seed "$cache/seed.yaml" >"$cache/log" 2>&1 &
emulator=$!
trap 'kill $emulator' EXIT
for _ in $(seq 300); do
  (: </dev/tcp/127.0.0.1/$port) 2>/dev/null && break
  sleep 0.2
done

cargo test --locked --offline --test it -- --ignored --test-threads 2 github::
