# shellcheck shell=bash
# What the tests of scaffolds and of the embedding example need.

if ! command -v make >/dev/null || ! command -v gdb >/dev/null || ! command -v wrk >/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends make gdb wrk
fi
