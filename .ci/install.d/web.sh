# Chromium and Firefox for the browser tests, and the page's linters.

if ! command -v chromium >/dev/null || ! command -v firefox-esr >/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends chromium firefox-esr fonts-dejavu-core
fi
for package in plugins/builtin/web/web-ui runtime/cli/tests/web/browser; do
    npm install --prefix "$package" --no-package-lock --ignore-scripts --no-audit --no-fund --loglevel=error
done
