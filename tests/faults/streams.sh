#!/usr/bin/env bash
# Each driver call fails in turn as a stream communicator is made, and in a call of either mode.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/../common.sh"

use_simulator
CUDA_SIM_MPS=1 launch 3 tests/faults/streams enqueued
expect_line "coll_gpu_stream must give a CUDA stream's handle"
expect_line "CUDA failed while enqueuing the call"
launch 3 tests/faults/streams synchronous
expect_line "CUDA failed while awaiting its stream"
