#!/usr/bin/env bash
# What sets each algorithm apart, and the names under which the report counts it.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/common.sh"

use_banks
launch 4 --mca coll_gpu_report 1 tests/mpi/directed new-buffers
expect_row 0 allreduce 32 128 small banked direct strip_mine "new buffer"

launch 4 --mca coll_gpu_report 1 tests/mpi/directed late-receiver \
    pairwise-routes pairwise-in-flight extra-topo memsync settings-differ bad-value-written
for algorithm in small_unknown large_unknown; do
    expect_row 3 bcast "$n" "$n" $algorithm zero-copy direct strip_mine -
    expect_row 2 ibcast "$n" "$n" $algorithm staged - - "no IPC$pool"
done
expect_row 3 scatter_init 2 "$n" small_unknown zero-copy direct strip_mine -
expect_row 0 allreduce 1 "$n" large_extra_topo staged - - "user op"
for call in allreduce iallreduce allreduce_init; do
    expect_row 0 $call 1 "$n" small_extra_topo staged - - "as requested"
    expect_row 0 $call 1 "$n" large_extra_topo staged - - "as requested"
done
expect_line 'coll_gpu_copy_strategy is "fastest"'
expect_line "rank 3 .*: coll_gpu_bcast_algorithm differs from rank 0's"

# On a real GPU, other processes change the free memory too.
use_simulator
launch 4 --mca coll_gpu_host_bank_size 0 tests/mpi/directed sequential-memory

# Ranks 0 and 2 share one GPU, and ranks 1 and 3 the other.
CUDA_SIM_DEVICES=2 launch 4 --mca coll_gpu_report 1 tests/mpi/directed --spread nearest-holder
expect_row 3 bcast "$n" "$n" large_unknown zero-copy direct strip_mine "from a rank on this GPU"
reject_line '^\[coll/gpu [012]\].*from a rank on this GPU'
