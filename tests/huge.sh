#!/usr/bin/env bash
# Blocks past 4 GiB. It needs 9 GiB of GPU memory.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/common.sh"

! simulated || skip "the simulator takes over a minute for this"
launch 2 tests/mpi/directed past-4-gib
