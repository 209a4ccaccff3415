#!/usr/bin/env bash
# Directed calls of the concurrent protocol. It is forced, so a GPU without MPS runs them too.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/../common.sh"

launch 3 tests/mpi/directed sums-ignore-protocol threads-on-channels
launch 4 --mca coll_gpu_topology 0:0,0:1,0:2,0:0 tests/mpi/directed sums-ignore-protocol

use_channels
launch 3 --mca coll_gpu_report 1 --mca coll_gpu_allreduce_small_max 1k \
    tests/concurrent/concurrent no-memory communicators types windows empty-ranks mismatches timeout
expect_row 0 allreduce 2 800 stock staged - - "out of memory$pool"
for bin in small large; do
    expect_row 0 allreduce "$n" "$n" $bin concurrent direct strip_mine "not mappable$pool"
done
expect_line "allreduce: rank 0 sends 400 bytes where rank 2 sends 396"
expect_line "allreduce: not done after 0.1 s .* All ranks have arrived"
launch 3 tests/concurrent/concurrent --threads empty-ranks
launch 9 tests/concurrent/concurrent rounds

launch 3 tests/beside/beside --cuda-first first-call ordinary-stream per-thread-stream \
    legacy-awaited full-gpu capture-ordinary

use_simulator
launch 4 -x CUDA_SIM_IPC=0 --mca coll_gpu_report 1 tests/mpi/directed --spread no-ipc
expect_row 3 allreduce "$n" "$n" small banked "[a-z_]+" "[a-z_-]+" "no IPC"
