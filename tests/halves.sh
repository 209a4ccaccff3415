#!/usr/bin/env bash
# bfloat16 and float16, by the datatypes and ops of coll_gpu_half.h, on each path.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/common.sh"

launch 3 --mca coll_gpu_verify 1 --mca coll_gpu_copy_strategy single_elected --mca coll_gpu_report 1 \
    tests/mpi/directed halves
expect_row 0 allreduce "$n" "$n" large zero-copy direct strip_mine -
launch 3 --mca coll_gpu_topology 0,0,1 tests/mpi/directed halves-in-steps
launch_failing 3 tests/mpi/directed halves-refused
expect_line 'its ops take only its own two datatypes, not "MPI_FLOAT"'

under_mps || use_simulator
CUDA_SIM_MPS=1 launch 4 tests/mpi/directed halves halves-on-channels
