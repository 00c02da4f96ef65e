#!/usr/bin/env bash
# Lints and type-checks the MCP peers of the tests, and the globals of Code Mode.
set -euo pipefail
cd "$(dirname "$0")/../../runtime/cli/tests/bridges/peers"

globals="$(realpath ../../../../../plugins/builtin/bridges/code-mode/src/globals.js)"
check=(--noEmit --allowJs --checkJs --strict --skipLibCheck --module esnext --moduleResolution bundler --target es2024)
npx --no -- oxlint --deny-warnings ./*.js "$globals"
npx --no -- tsc "${check[@]}" --types node ./*.js "$globals"
