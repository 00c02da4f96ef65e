#!/usr/bin/env bash
# Installs `tenon` in each way from a copy of the checkout, deletes that, and uses what was installed as an author would.
# The builds are unoptimised and share one target folder, so that each third-party crate is compiled once.
set -euo pipefail
cd "$(dirname "$0")/../.."
export CARGO_TARGET_DIR="${CARGO_TARGET_DIR:-$PWD/target}"
scratch="$(mktemp -d)"
trap 'rm -rf "$scratch"' EXIT
say() { printf -- '-- %s (at %ss)\n' "$*" "$SECONDS"; }

repository="$scratch/$(basename "$scratch")"
mkdir "$repository"
git ls-files -z --cached --others --exclude-standard | tar -c --null -T - | tar -xm -C "$repository"
git -C "$repository" init -q
git -C "$repository" add -A
git -C "$repository" -c user.name=CI -c user.email=ci@example.com -c commit.gpgsign=false commit -qm Snapshot
url="file://$repository"

say 'from a release archive'
mkdir -p "$scratch/archive/bin"
tar -xzf "$(.ci/release dev)" -C "$scratch/archive/bin" --strip-components=1

say 'from a git URL'
# With the same settings, cargo would take the build above for this one.
cargo install --quiet --debug --locked --config profile.dev.debug=false --git "$url" --root "$scratch/git" tenon-cli

say 'from packages'
.ci/package
mv "$CARGO_TARGET_DIR/crates" "$scratch/crates"
cargo install --quiet --debug --config "$scratch/crates/patch.toml" --config 'profile.dev.package."*".debug=false' \
    --config profile.dev.debug='"line-tables-only"' --path "$scratch/crates/tenon-cli" --root "$scratch/packages"

say 'an embedder outside the workspace'
cp -R plugins/examples/server Cargo.lock "$scratch"
mv "$scratch/Cargo.lock" "$scratch/server"
for crate in tenon-runtime tenon-sdk; do
    line="$(grep "^$crate = " docs/embedding.md)"
    sed -i -e "s|^$crate = .*|${line/URL/$url}|" -e '/^\[dev-dependencies/,$d' "$scratch"/server/{.,*}/Cargo.toml
done
printf '[workspace]\nmembers = ["hello", "timing"]\n[profile.dev.package."*"]\ndebug = false\n' >>"$scratch/server/Cargo.toml"
cargo build --quiet --manifest-path "$scratch/server/Cargo.toml" --workspace
cp "$CARGO_TARGET_DIR/debug/server" "$scratch/embedder"
tree="$(cargo tree --manifest-path "$scratch/server/Cargo.toml" --package tenon-runtime --prefix none)"
if grep -E '^(tenon-(harness|http|web)|hyper|reqwest|rquickjs)' <<<"$tree"; then
    echo 'an embedder gets those crates without asking' >&2
    exit 1
fi

rm -rf "$repository" "$scratch"/{crates,server} "${CARGO_HOME:-$HOME/.cargo}"/git/{checkouts,db}/"$(basename "$scratch")"-*
for way in archive git packages; do
    say "using the one from: $way"
    tenon="$scratch/$way/bin/tenon"
    export TENON_HOME="$scratch/$way/home"
    "$tenon" --version
    "$tenon" check --profile web >/dev/null
    echo '[{id: llm, config: {provider: replay}}, {id: llm-replay, config: {replies: [{text: Installed}]}}]' >"$scratch/replay.yml"
    test "$(cd "$scratch" && "$tenon" --profile headless --patch replay.yml Hello)" = Installed
    "$tenon" new "$scratch/$way/plugin" 2>/dev/null
    diff -r "$scratch/archive/plugin" "$scratch/$way/plugin"
done

say 'every kind, the tutorial and the embedder under load'
TENON_BIN="$scratch/packages/bin/tenon" cargo test --locked "${@:---workspace}" --test develop -- --include-ignored
SERVER_BIN="$scratch/embedder" cargo test --locked "${@:---workspace}" --test load
say 'done'
