#!/usr/bin/env bash
# The benchmarks' JavaScript peer.
exec npm --prefix tests/bench/peers run lint
