#!/usr/bin/env bash
# One node of 2, 4 and 8 GPUs: with peer access, without it, and with no IPC at all.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/common.sh"

use_simulator
shrink_small_bins

# GPUS:RANKS. On two and four, the ranks share the GPUs unevenly.
for shape in 2:5 4:6 8:8; do
    export CUDA_SIM_DEVICES=${shape%:*}
    first=$((50000 + 1000 * CUDA_SIM_DEVICES))
    property "${shape#*:}" "$first" 100 "${small_bins[@]}" -- --spread --churn
    expect_share zero_copy 10
    expect_share banked 10
    # The concurrent protocol needs MPS where a GPU is shared.
    CUDA_SIM_MPS=$((CUDA_SIM_DEVICES < 8)) property "${shape#*:}" $((first + 200)) 100 \
        "${small_bins[@]}" -- --spread --blocking
    expect_share concurrent 15
    property "${shape#*:}" $((first + 500)) 50 -x CUDA_SIM_PEER_ACCESS=0 "${small_bins[@]}" \
        -- --spread --no-ipc
done

export CUDA_SIM_DEVICES=3
launch 5 tests/mpi/directed --spread reproducible-sums sums-by-gpu reused-address sleeping-executor \
    irregular-types tables-of-split-pairs
launch 5 "${small_bins[@]}" tests/mpi/directed --spread changing-gpus
launch 5 --mca coll_gpu_reproducible 1 tests/mpi/directed --spread reproducible-sums sums-ignore-size

property 4 60000 100 -x CUDA_SIM_IPC=0 -- --spread --no-ipc
for setting in CUDA_SIM_PEER_ACCESS=0 CUDA_SIM_IPC=0; do
    launch 4 -x "$setting" --mca coll_gpu_report 1 tests/mpi/directed --spread no-ipc
    expect_row 3 allreduce "$n" "$n" small banked "[a-z_]+" "[a-z_-]+" "no IPC"
    expect_row 3 iallreduce "$n" "$n" large banked "[a-z_]+" "[a-z_-]+" "no IPC"
    property 4 61000 60 -x "$setting" --mca coll_gpu_bcast_algorithm unknown \
        --mca coll_gpu_scatter_algorithm unknown "${small_bins[@]}" \
        -- --spread --any-path --only bcast --only scatter
done
