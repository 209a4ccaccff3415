#!/usr/bin/env bash
# Kernels that are launched early: those that serve their call, give up or are dismissed.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/../common.sh"

early=tests/early/early

if ! under_mps; then
    launch 5 $early never
    simulated || use_simulator
fi
export CUDA_SIM_MPS=1 CUDA_SIM_PATIENCE_US=20000
launch 5 $early left-alone served grids accesses giving-up batches other-memory longer-block \
    busy-stream new-buffers same-executor reset mistake
launch 5 --mca coll_gpu_wait_default_stream 0 --mca coll_gpu_copy_strategy direct,engine \
    $early grids giving-up batches longer-block
launch 5 --mca coll_gpu_verify 1 $early served
launch 5 --mca coll_gpu_topology 0:0,0:1,0:2,0:3,0:4 $early after-long-call
CUDA_SIM_MPS=0 launch 5 --mca coll_gpu_topology 0:0,0:1,0:2,0:3,0:4 $early served
