# shellcheck shell=bash
# What confines commands, what the searches are timed against, git for the scratch repositories, and a Python
# that every user can run.

if ! command -v bwrap >/dev/null || ! command -v rg >/dev/null || ! command -v git >/dev/null || [[ ! -x /usr/bin/python3 ]]; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends bubblewrap ripgrep git python3
fi
