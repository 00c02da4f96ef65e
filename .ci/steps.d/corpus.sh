#!/usr/bin/env bash
# Lints and runs the part of the corpus that builds quickly, with a plugin for each kind of hazard.
set -euo pipefail
cd "$(dirname "$0")/../../tests/corpus"
rust=(sqlite-wal sqlite-journal fs4 file-lock rayon-pool)
native=(c-plain c-thread c-sqlite-linked c-lmdb c-leveldb c-curl c-glib c-openmp cpp-statics cpp-threads cpp-exceptions)

shellcheck build run
cargo fmt --check
./run "${rust[@]}" "${native[@]}"
CARGO_TARGET_DIR="${CARGO_TARGET_DIR:-../../target}/corpus" \
    cargo clippy --locked --package=corpus-{api,https,runner,sqlite} "${rust[@]/#/--package=corpus-}" -- -D warnings
