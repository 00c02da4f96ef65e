#!/usr/bin/env bash
# Runs the sandbox's tests as a user who is not root: permissions bind such a user, and bubblewrap needs a user namespace.
set -euo pipefail
cd "$(dirname "$0")/../.."
if [[ "$(id -u)" != 0 ]]; then
    echo 'not root, so the first run of the tests has covered this'
    exit
fi
target="$(realpath "${CARGO_TARGET_DIR:-target}")"
as_user=(setpriv --reuid 65534 --regid 65534 --clear-groups)

tests="$(cargo test --locked --workspace --test work --no-run --message-format=json-render-diagnostics |
    grep -o '"executable":"[^"]*/deps/work-[^"]*' | cut -d '"' -f 4)"
cargo build --locked --quiet --package fixture-approver

# The checkout may lie in a folder that only root can enter. The tests see an open one in its place.
mounts=()
for folder in "$PWD" "$target"; do
    closed=''
    until "${as_user[@]}" test -x "$folder"; do
        closed="$folder"
        folder="$(dirname "$folder")"
    done
    [[ -z "$closed" ]] || mounts+=(--tmpfs "$closed")
done
mounts+=(--ro-bind "$PWD" "$PWD" --ro-bind "$target" "$target")

# The tests that are left out run cargo, which is root's.
TENON_APPROVER="$target/debug/libfixture_approver.so" bwrap --dev-bind / / "${mounts[@]}" --chdir "$PWD/runtime/cli" \
    "${as_user[@]}" env HOME=/nonexistent "$tests" --skip swaps:: --skip tasks:: "$@"
