# shellcheck shell=bash
# The system libraries that the corpus's C plugins use, and what builds them.

corpus_packages=(g++ jq libcurl4-openssl-dev libglib2.0-dev libleveldb-dev liblmdb-dev liblua5.4-dev librocksdb-dev
    libsqlite3-dev libssl-dev libxml2-dev make openssl pkg-config zlib1g-dev)
if ! dpkg --status "${corpus_packages[@]}" >/dev/null 2>&1; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${corpus_packages[@]}"
fi
