#!/usr/bin/env bash
# Calls beside a kernel on each kind of stream: only the legacy default stream is awaited.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/../common.sh"

use_banks
beside_streams() {
    launch 3 "$@" tests/beside/beside \
        ordinary-stream per-thread-stream non-blocking-stream legacy-awaited
    launch 3 "$@" --mca coll_gpu_wait_default_stream 0 tests/beside/beside legacy-ignored
}

beside_streams
beside_streams --mca coll_gpu_topology 0,1,0
launch 4 --mca coll_gpu_topology 0:0,0:1 tests/beside/beside idle-banks
launch 3 tests/beside/beside bank-for-request
launch 3 tests/beside/beside --threads bank-for-thread
use_channels
launch 3 tests/beside/beside --threads channel-for-thread
