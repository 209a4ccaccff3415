#!/usr/bin/env bash
# Ranks on several GPUs: with peer access, without it, and with no IPC at all.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/common.sh"

use_simulator
export CUDA_SIM_DEVICES=3
shrink_small_bins
property 5 50000 250 "${small_bins[@]}" -- --spread
launch 5 tests/mpi/directed --spread reproducible-sums reused-address sleeping-executor

for obstacle in CUDA_SIM_PEER_ACCESS=0 CUDA_SIM_IPC=0; do
    launch 4 -x "$obstacle" --mca coll_gpu_report 1 tests/mpi/directed --spread fast-path-barred
    expect_row 3 allreduce "$n" "$n" "stock|inline" staged - - "no IPC"
    property 4 60000 100 -x "$obstacle" -- --spread --may-stage
    property 4 61000 60 -x "$obstacle" --mca coll_gpu_bcast_algorithm unknown \
        --mca coll_gpu_scatter_algorithm unknown "${small_bins[@]}" \
        -- --spread --any-path --only bcast --only scatter
done
