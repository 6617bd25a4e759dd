#!/usr/bin/env bash
# Installs the committed tree in five ways outside the checkout, and runs the demo and an example with each.
# Usage: try-installs.sh [--debug] [git|crates|wheel|pip-git|npm]...   after ./test.sh has installed its tools.
# --debug builds without optimisation. The builds share CARGO_TARGET_DIR, by default target/installs.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
profile=release
if [ "${1:-}" = --debug ]; then profile=dev && shift; fi
[ $# -gt 0 ] || set -- git crates wheel pip-git npm

export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$root/target/installs} CARGO_PROFILE_DEV_DEBUG=false
export PATH="$root/.venv/bin:$root/node_modules/.bin:$PATH"
unset FAULTDRILL PYTHONPATH
# Cargo would take an earlier commit's build for this one's, since the files in a crate have a fixed date.
rm -rf "$CARGO_TARGET_DIR"/*/.fingerprint/faultdrill*
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
git clone --quiet "$root" source
url=file://$work/source
cp -R source/examples .

# The demo must catch its naive desk, and the naive example must pay twice.
show() {
  local status=0
  "$@" demo --out "$work/out" >demo.log 2>&1 || { tail -n 40 demo.log && return 1; }
  "$@" run --config "$work/examples/refund-desk/naive" --out "$work/out" effect-ack-lost >example.log 2>&1 || status=$?
  if [ "$status" != 1 ] || ! grep -q duplicate-effect example.log; then cat example.log && return 1; fi
}

pinned() { grep "^$1==" source/tests/requirements.txt; }

from_git() {
  cargo install --quiet --locked --profile "$profile" --git "$url" --root git faultdrill
  show git/bin/faultdrill
}

from_crates() {
  (cd source && cargo package --quiet --workspace --locked --no-verify --registry crates-io)
  mkdir -p crates/.cargo
  version=$(cd source && cargo pkgid faultdrill | sed 's/.*@//')
  # Until they are published, the libraries are found where they were unpacked.
  echo '[patch.crates-io]' >crates/.cargo/config.toml
  for name in faultdrill faultdrill-{scenarios,boundary,reports,mock-provider}; do
    tar -xzf "$CARGO_TARGET_DIR/package/$name-$version.crate" -C crates
    [ "$name" = faultdrill ] || echo "$name.path = '$work/crates/$name-$version'" >>crates/.cargo/config.toml
  done
  (
    cd "crates/faultdrill-$version"
    cargo update --quiet --workspace
    cargo install --quiet --locked --profile "$profile" --path . --root "$work/crates"
  )
  show crates/bin/faultdrill
}

build_wheel() {
  [ -d wheels ] || (cd source && maturin build --quiet --profile "$profile" --out "$work/wheels")
}

from_wheel() {
  build_wheel
  python -m venv wheel
  wheel/bin/pip install --quiet wheels/*.whl "$(pinned pytest)" "$(pinned openai)"
  show wheel/bin/faultdrill
  wheel/bin/pytest --quiet examples/test-suites
}

from_pip_git() {
  python -m venv pip-git
  MATURIN_PEP517_ARGS="--profile $profile" pip-git/bin/pip install --quiet "git+$url"
  show pip-git/bin/python -m faultdrill
}

from_npm() {
  build_wheel
  python -m zipfile --extract wheels/*.whl unzipped
  ln -s "$root/node_modules" source/node_modules
  source/packages/node/pack.sh tarballs "$(uname -s)-$(uname -m)=$(echo unzipped/*.data/scripts/faultdrill)" >/dev/null
  cp -R examples/test-suites npm
  (
    cd npm
    npm install --silent --no-audit --no-fund ../tarballs/*.tgz
    show node_modules/.bin/faultdrill
    node_modules/.bin/tsc --noEmit --strict --skipLibCheck --module nodenext --types node desk.test.ts
    node_modules/.bin/vitest run
  )
}

for way in "$@"; do
  "from_${way/-/_}"
  echo "ok: $way"
done
