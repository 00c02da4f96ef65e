# shellcheck shell=bash
# What confines commands, what the searches are timed against, and git for the scratch repositories.

if ! command -v bwrap >/dev/null || ! command -v rg >/dev/null || ! command -v git >/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends bubblewrap ripgrep git
fi
