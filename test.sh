#!/usr/bin/env bash
# Installs what the tests need into this folder, then lints and tests everything.
# Needs Rust, Python 3.11 or newer, npm, and Chromium unless it may run apt-get.
# Arguments go to pytest; --slow adds the slow tests.
set -euo pipefail
cd "$(dirname "$0")"
export PATH="$PWD/.venv/bin:$PWD/node_modules/.bin:$PATH"

install_tools() {
  [ -x .venv/bin/python ] || python3 -m venv .venv
  .venv/bin/python -m pip install --quiet --requirement tests/requirements.txt
  # Among the packages is Node itself, since the SDK needs version 22 or newer.
  [ node_modules/.package-lock.json -nt package-lock.json ] || npm ci --no-audit --no-fund
  .venv/bin/python tests/support/browser.py
}

lint_others() {
  ruff format --check
  ruff check
  eslint
  # One folder at a time, since examples stand alone and may share module names.
  find examples -name '*.py' -not -path '*/.*' -not -path '*/node_modules/*' -exec dirname {} + | sort -u | xargs -n 1 mypy
  mypy benchmarks fuzz/run.py harness/src/app/warm/fork_server.py packages/python/faultdrill
  find . -path ./target -prune -o -name tsconfig.json -not -path '*/node_modules/*' -not -path '*/.*' -print |
    while read -r project; do tsc --noEmit --project "$project"; done
}

# Each side leaves a core idle at times, so the two run together.
(install_tools; lint_others) &
others=$!
# A failure on the Rust side must not cut an install short or leave it running.
trap wait EXIT

cargo fmt --all --check
# A macro declares these modules, which hides them from cargo fmt.
rustfmt --check --edition 2024 reports/src/checks/*.rs
cargo fmt --manifest-path fuzz/Cargo.toml --check
cargo clippy --workspace --all-targets --locked -- -D warnings
cargo test --workspace --locked --no-run
wait "$others"

cargo test --workspace --locked
cargo build --workspace --locked
# Tests mostly wait. Each file stays on one worker, since its tests share their drills.
pytest --numprocesses 3 --dist loadfile "$@"
