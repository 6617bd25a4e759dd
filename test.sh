#!/usr/bin/env bash
# Installs what the tests need into this folder, then lints and tests everything.
# Needs Rust, Python 3.11 or newer, and npm. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")"

[ -x .venv/bin/python ] || python3 -m venv .venv
.venv/bin/python -m pip install --quiet --requirement tests/requirements.txt
# Among the packages is Node itself, since the SDK needs version 22 or newer.
[ node_modules/.package-lock.json -nt package-lock.json ] || npm ci --no-audit --no-fund
export PATH="$PWD/.venv/bin:$PWD/node_modules/.bin:$PATH"

cargo fmt --all --check
cargo clippy --workspace --all-targets --locked -- -D warnings
ruff format --check
ruff check
eslint
cargo test --workspace --locked
cargo build --workspace --locked
pytest "$@"
