#!/usr/bin/env bash
# Lints and type-checks the page, the browser halves of plugins, and the browser tests.
set -euo pipefail
cd "$(dirname "$0")/../.."
page=plugins/builtin/web/web-ui
PATH="$PWD/$page/node_modules/.bin:$PATH"

oxlint --deny-warnings --ignore-pattern '**/vendor/**' "$page"/{page,vendor.js,check-locales.js} \
    plugins/examples/weather/client.js tests/fixtures/easel/client.js runtime/cli/tests/web/browser/*.js
tsc --project "$page"
node "$page/check-locales.js"

# The checked-in libraries are those that package.json names.
node "$page/vendor.js"
git diff --exit-code --stat -- "$page/page/vendor"
