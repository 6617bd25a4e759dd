#!/usr/bin/env bash
# Installs what the tests need into this folder, then lints and tests everything.
# Needs Rust, Python 3.11 or newer, npm, and Chromium and PostgreSQL unless it may run apt-get.
# Arguments go to pytest. --slow adds the slow tests. --quick leaves out the long ones, and needs only Rust and Python.
set -euo pipefail
cd "$(dirname "$0")"
export PATH="$PWD/.venv/bin:$PWD/node_modules/.bin:$PATH"

quick=false
[[ " $* " != *" --quick "* ]] || quick=true

# Its makers publish no package for pip or npm. Without it one test is skipped, or fails if CI is set.
install_actionlint() {
  local version=1.7.12 conda
  if command -v actionlint >/dev/null; then
    return
  elif conda=$(command -v micromamba || command -v mamba || command -v conda); then
    "$conda" create --quiet --yes --prefix "$PWD/.venv/actionlint" --override-channels --channel conda-forge "actionlint=$version"
    ln -sf ../actionlint/bin/actionlint .venv/bin/actionlint
  elif command -v go >/dev/null; then
    GOBIN="$PWD/.venv/bin" go install "github.com/rhysd/actionlint/cmd/actionlint@v$version"
  else
    echo "To check the workflows, install actionlint, or conda or Go so that this script can." >&2
  fi
}

install_tools() {
  [ -x .venv/bin/python ] || python3 -m venv .venv
  .venv/bin/python -m pip install --quiet --requirement tests/requirements.txt
  if $quick; then return; fi
  # Among the packages is Node itself, since the SDK needs version 22 or newer.
  [ node_modules/.package-lock.json -nt package-lock.json ] || npm ci --no-audit --no-fund
  .venv/bin/python tests/support/browser.py
  .venv/bin/python tests/support/postgres.py
  install_actionlint
}

lint_others() {
  ruff format --check
  ruff check
  # One folder at a time, since examples stand alone and may share module names.
  find examples -name '*.py' -not -path '*/.*' -not -path '*/node_modules/*' -exec dirname {} + | sort -u |
    while read -r folder; do mypy "$folder"/*.py; done
  mypy benchmarks fuzz/run.py harness/src/app/warm/fork_server.py packages/python/faultdrill
  if $quick; then return; fi
  eslint
  find . -path ./target -prune -o -name tsconfig.json -not -path '*/node_modules/*' -not -path '*/.*' -print |
    while read -r project; do tsc --noEmit --project "$project"; done
}

# Each side leaves a core idle at times, so the two run together.
(install_tools; lint_others) &
others=$!
# A failure on the Rust side must not cut an install short or leave it running.
trap wait EXIT

cargo fmt --all --check
# Cargo does not see these: macros declare the first, and build.rs compiles the last.
rustfmt --check --edition 2024 reports/src/checks/*.rs mock-provider/src/*/mod.rs harness/preload/lib.rs
cargo fmt --manifest-path fuzz/Cargo.toml --check
cargo clippy --workspace --all-targets --locked -- -D warnings
clippy-driver harness/preload/lib.rs --edition 2024 --crate-type cdylib -C panic=abort --emit metadata --out-dir target -D warnings
cargo test --workspace --locked --no-run
wait "$others"

cargo test --workspace --locked
cargo build --workspace --locked
# Tests mostly wait. tests/conftest.py groups and orders them.
pytest --numprocesses 3 --dist loadgroup --no-loadscope-reorder "$@"
