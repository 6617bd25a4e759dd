#!/usr/bin/env bash
# Usage: pack.sh OUT_DIR PLATFORM=BINARY...   where PLATFORM is `uname -s`-`uname -m`, such as Linux-x86_64.
# Needs `npm ci` at the repository's root, for tsc.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
root=$here/../..
mkdir -p "$1"
out=$(cd "$1" && pwd)
shift
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

cp -R "$here/package.json" "$here/bin" "$root/README.md" "$root"/LICENSE-* "$stage"
"$root/node_modules/.bin/tsc" --project "$here" --outDir "$stage/dist"
for pair in "$@"; do
  mkdir "$stage/bin/${pair%%=*}"
  install -m 755 "${pair#*=}" "$stage/bin/${pair%%=*}/faultdrill"
done
npm pack --silent --pack-destination "$out" "$stage"
