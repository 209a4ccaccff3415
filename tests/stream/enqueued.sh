#!/usr/bin/env bash
# Stream-ordered communicators whose calls are enqueued: under MPS, and with a GPU for each rank.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/../common.sh"

under_mps || use_simulator
# MPS gives a process two hardware queues, so work behind a held stream would hold up others.
export CUDA_DEVICE_MAX_CONNECTIONS=8
stream=(tests/stream/stream --seed "${COLL_GPU_TEST_SEED:-1}")
cases=${COLL_GPU_TEST_CASES:-200}

CUDA_SIM_MPS=1 launch 4 --mca coll_gpu_report 1 "${stream[@]}" --cases "$cases" property spellings \
    derived-communicators unordered-calls sums partly-in-place two-streams mpix freed-while-queued \
    remaining-graph memory-of-graph room-after-graphs room-while-queued no-leaks soak
expect_line "[1-9][0-9]* calls were queued, [1-9][0-9]* captured"
expect_row 0 allreduce "$n" "$n" small enqueued '[^ ]+' '[^ ]+' '.*'
CUDA_SIM_MPS=1 launch 2 "${stream[@]}" freed-while-awaited
CUDA_SIM_MPS=1 launch 2 --mca coll_gpu_ipc_cache 0 "${stream[@]}" uncached-channels

use_simulator
CUDA_SIM_DEVICES=3 launch 3 "${stream[@]}" --spread --first 1000 --cases "$((cases / 2))" property sums \
    bins-that-differ
expect_line "[1-9][0-9]* calls were queued, [1-9][0-9]* captured"
CUDA_SIM_DEVICES=8 CUDA_SIM_MPS=1 launch 24 "${stream[@]}" --spread many-ranks
reject_line "the communicator has failed"
