#!/usr/bin/env bash
# Installs what the tests need into this folder, then lints and tests everything.
# Needs Rust, Python 3.11 or newer, npm, and Chromium unless it may run apt-get.
# Arguments go to pytest; --slow adds the slow tests.
set -euo pipefail
cd "$(dirname "$0")"

[ -x .venv/bin/python ] || python3 -m venv .venv
.venv/bin/python -m pip install --quiet --requirement tests/requirements.txt
# Among the packages is Node itself, since the SDK needs version 22 or newer.
[ node_modules/.package-lock.json -nt package-lock.json ] || npm ci --no-audit --no-fund
export PATH="$PWD/.venv/bin:$PWD/node_modules/.bin:$PATH"
python tests/browser.py

cargo fmt --all --check
cargo clippy --workspace --all-targets --locked -- -D warnings
ruff format --check
ruff check
eslint
# One folder at a time, since examples stand alone and may share module names.
find examples -name '*.py' -not -path '*/.*' -not -path '*/node_modules/*' -exec dirname {} + | sort -u | xargs -n 1 mypy
mypy harness/src/app/warm/fork_server.py packages/python/faultdrill
find . -name tsconfig.json -not -path '*/node_modules/*' -not -path './target/*' -not -path '*/.*' |
  while read -r project; do tsc --noEmit --project "$project"; done
cargo test --workspace --locked
cargo build --workspace --locked
# Tests mostly wait. Each file stays on one worker, since its tests share their drills.
pytest --numprocesses 3 --dist loadfile "$@"
