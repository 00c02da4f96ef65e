# The linters of what is not Rust, and the benchmarks' JavaScript peer.

if ! command -v shellcheck >/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends shellcheck
fi
npm install --prefix tests/bench/peers --legacy-peer-deps --ignore-scripts --no-audit --no-fund --loglevel=error
