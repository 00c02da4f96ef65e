#!/usr/bin/env bash
# The reference of the crates that authors and embedders use builds without a warning.
set -euo pipefail
cd "$(dirname "$0")/../.."
RUSTDOCFLAGS=-Dwarnings cargo doc --locked --no-deps --package=tenon-{abi,adapter,harness,http,runtime,sdk,spawn,steps,testing}
