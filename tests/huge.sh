#!/usr/bin/env bash
# Blocks past 4 GiB. It needs 9 GiB of GPU memory, or of host memory on the simulator.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/common.sh"

if simulated; then
    available=$(awk '/^MemAvailable:/ { print int($2 / 1048576) }' /proc/meminfo)
    [ "$available" -ge 12 ] || skip "the simulator needs 12 GiB of free memory, not $available"
fi
launch 2 tests/mpi/directed past-4-gib
