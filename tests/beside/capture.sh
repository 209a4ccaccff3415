#!/usr/bin/env bash
# Calls on every path leave another thread's graph capture unspoiled.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/../common.sh"

use_banks
# A job's first call, which sets everything up, meets each way of capturing.
launch 3 tests/beside/beside capture-non-blocking
launch 3 tests/beside/beside capture-ordinary capture-per-thread
launch 3 --mca coll_gpu_topology 0,1,0 tests/beside/beside \
    capture-per-thread capture-ordinary capture-non-blocking
