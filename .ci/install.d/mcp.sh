# The official MCP client and servers, and what the hook scripts of the tests use.

if ! command -v jq >/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends jq
fi
npm install --prefix runtime/cli/tests/bridges/peers --ignore-scripts --no-audit --no-fund --loglevel=error
