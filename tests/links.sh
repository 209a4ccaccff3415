#!/usr/bin/env bash
# One node whose GPUs have PCIe, no link or a faulty one between some of them. The simulator fails
# any read across PCIe, and a faulty link that was used would give wrong results.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/common.sh"

use_simulator
shrink_small_bins
export CUDA_SIM_DEVICES=4
pairs=0-1=nvlink,2-3=nvlink
any='[a-z_-]+'

# expect_paths BLOCKING_PATH REASON [MPIRUN OPTION]... PROGRAM [ARGUMENT]...
expect_paths() {
    launch 4 --mca coll_gpu_report 1 "${@:3}"
    expect_row 3 allreduce "$n" "$n" large "$1" "$any" "$any" "$2"
    expect_row 3 iallreduce "$n" "$n" small banked "$any" "$any" "$2"
}

directed=(tests/mpi/directed --spread)
CUDA_SIM_LINKS=pcie,$pairs expect_paths concurrent "PCIe link" "${directed[@]}" over-pcie linked-pairs
CUDA_SIM_NVML=0 CUDA_SIM_LINKS=pcie,$pairs \
    expect_paths concurrent "PCIe link" "${directed[@]}" over-pcie linked-pairs
CUDA_SIM_LINKS=bridge,$pairs expect_paths banked "host bridge" "${directed[@]}" over-host linked-pairs
CUDA_SIM_LINKS=pcie,0-3=lossy expect_paths banked "faulty link" "${directed[@]}" over-host
CUDA_SIM_LINKS=1-2=noisy expect_paths banked "faulty link" "${directed[@]}" over-host linked-pairs
launch 2 --mca coll_gpu_report 1 "${directed[@]}" silent-owner
expect_row 1 iallreduce 1 "$n" "$any" staged "$any" "$any" "peer silent"
launch 4 "${directed[@]}" probe-at-exit
# Even on one GPU.
CUDA_SIM_TRACE=1 expect_paths banked "no IPC" --mca coll_gpu_ipc 0 tests/mpi/directed over-host |
    grep -v '^.cuda-sim'
reject_line "cuIpc"

CUDA_SIM_LINKS=pcie property 4 62000 100 "${small_bins[@]}" -- --spread --links
expect_share concurrent 5
expect_share banked 15
# Ranks share these GPUs, and each size of communicator has other ones.
export CUDA_SIM_MPS=1
CUDA_SIM_LINKS=none,$pairs,1-2=pcie property 5 63000 100 "${small_bins[@]}" -- --spread --links
expect_share banked 20
CUDA_SIM_LINKS=0-2=lossy,1-3=noisy property 5 64000 100 "${small_bins[@]}" -- --spread --links
expect_share banked 15
expect_share zero_copy 5

# The other protocols map in the same way.
export CUDA_SIM_LINKS=0-1=pcie,0-2=lossy,1-3=noisy
property 4 65000 25 --mca coll_gpu_bcast_algorithm unknown --mca coll_gpu_scatter_algorithm unknown \
    "${small_bins[@]}" -- --spread --any-path --only bcast --only scatter
property 5 66000 25 --mca coll_gpu_topology 0,0,0,0,1 "${small_bins[@]}" \
    -- --spread --links --network
expect_line " [1-9][0-9]* network,"
# The transport would take device fragments across the link that the host was split at.
CUDA_SIM_LINKS=lossy launch 4 --mca coll_gpu_topology 0,0,1,1 --mca coll_gpu_network_memory device \
    --mca coll_gpu_report 1 "${small_bins[@]}" "${directed[@]}" network-collectives
expect_row 3 allreduce "$n" "$n" large network direct strip_mine "pinned fragments"
stream=(tests/stream/stream --spread --cases 12)
CUDA_SIM_LINKS=lossy launch 3 "${stream[@]}" --synchronous --no-ipc property
CUDA_SIM_LINKS=pcie launch 3 "${stream[@]}" property
expect_line "[1-9][0-9]* calls were queued"
