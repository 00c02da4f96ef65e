#!/usr/bin/env bash
# Lints and type-checks the JavaScript that `tenon new` writes. Its Rust is checked where the scaffolds are tested.
set -euo pipefail
cd "$(dirname "$0")/../.."
PATH="$PWD/plugins/builtin/web/web-ui/node_modules/.bin:$PATH"
oxlint --deny-warnings runtime/cli/templates/card/client.js
tsc --allowJs --checkJs --noEmit --strict --target es2022 runtime/cli/templates/card/client.js
