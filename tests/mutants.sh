#!/usr/bin/env bash
# Mutation-tests the checks and the gate. Needs cargo-mutants, which gets the arguments.
# The results are in target/mutants/mutants.out.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$PWD/target/mutants

# One copy is mutated in place, so that each mutant is an incremental build.
rm -rf "$work/tree"
mkdir -p "$work/tree"
git ls-files -z --cached --others --exclude-standard | tar --null --files-from - -cf - | tar -xf - -C "$work/tree"
cd "$work/tree"

# The renderers judge nothing, and building and testing them would take most of each mutant's time.
sed -i.old '/mod render;/d' reports/src/lib.rs
sed -i.old -e '/mod annotations;/d' -e '/mod hostile_text;/d' reports/src/tests/mod.rs
# cargo-mutants does not see the modules that a macro declares.
for file in reports/src/checks/*.rs; do
  name=$(basename "$file" .rs)
  [ "$name" = mod ] || grep -qx "mod $name;" reports/src/checks/mod.rs ||
    echo "#[cfg(any())] mod $name;" >>reports/src/checks/mod.rs
done

export CARGO_TARGET_DIR=$work/target RUST_BACKTRACE=0
cargo mutants --in-place --package faultdrill-reports --output "$work" "$@"
