#!/usr/bin/env bash
# A communicator rests on the banks if its kernels keep pausing, but not for a busy default stream.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/../common.sh"

# A real GPU can show only one of the two, by whether it is under MPS.
if simulated || under_mps; then
    CUDA_SIM_MPS=1 launch 3 tests/concurrent/concurrent busy-stream
fi
if ! under_mps; then
    CUDA_SIM_PATIENCE_US=0 launch 3 --mca coll_gpu_topology 0:0,0:1,0:2 \
        tests/concurrent/concurrent time-slices
fi
