# shellcheck shell=bash
# A C++ compiler, and a file system that sends no events.

if ! command -v c++ >/dev/null || ! command -v bindfs >/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends g++ bindfs fuse3
fi
