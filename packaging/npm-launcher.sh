#!/bin/sh
# The npm package's `pmb`. It hands over to this machine's binary, so signals and the exit code are pmb's own.
set -eu

case $(uname -sm) in
  "Linux x86_64") target=x86_64-unknown-linux-gnu ;;
  "Linux aarch64") target=aarch64-unknown-linux-gnu ;;
  "Darwin x86_64") target=x86_64-apple-darwin ;;
  "Darwin arm64") target=aarch64-apple-darwin ;;
  *) target=unknown ;;
esac

# npm puts a link to this file on the PATH.
launcher=$(readlink -f "$0")
binary=${launcher%/*}/$target/pmb
if [ ! -f "$binary" ]; then
  echo "error: this package has no pmb for $(uname -sm); build one with cargo" >&2
  exit 2
fi
exec "$binary" "$@"
