#!/usr/bin/env bash
# The schedules for several nodes and GPUs, on pretend ones. One card is enough.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/common.sh"

shrink_small_bins
pretend=("${small_bins[@]}" --mca coll_gpu_topology)

# Uneven nodes in no order, one of two GPUs and one with a shared GPU.
property 5 80000 90 --mca coll_gpu_fragment_size 4k "${pretend[@]}" 7:0,2:0,7:1,4:0,2:0 -- --network
expect_line " [1-9][0-9]* network,"
property 4 81000 60 "${pretend[@]}" 0:0,0:1
launch 4 --mca coll_gpu_topology 0:0,0:1 tests/mpi/directed sums-by-gpu

launch 4 --mca coll_gpu_fragment_size 16k "${pretend[@]}" 0:0,1:0,0:1 \
    tests/mpi/directed network-collectives network-in-flight network-overlap network-empty-rank

launch 4 --mca coll_gpu_fragment_size 64k --mca coll_gpu_network_memory host \
    --mca coll_gpu_report 1 --mca coll_gpu_topology 0:0,1:0,0:1 \
    tests/mpi/directed network-fallbacks network-bytes
for rank in 0 1 2; do
    expect_row $rank allreduce 1 "$n" large network direct strip_mine "pinned fragments"
    expect_row $rank bcast 1 "$n" large_known network direct strip_mine "pinned fragments"
done
# Under MPS it would lead too.
! simulated || expect_row 3 allreduce 1 "$n" large network direct strip_mine "several nodes"
expect_row 0 allreduce "$n" "$n" stock staged - - "several nodes"
expect_row 0 scan 1 "$n" stock staged - - "several nodes"
expect_row 0 allgather 1 "$n" stock "staged|stock" - - "host buffer"
! simulated || expect_row 0 reduce 1 "$n" stock staged - - "not mappable"
expect_row 3 ireduce 1 "$n" large network direct strip_mine "pinned fragments($pool)?"

launch 4 --mca coll_gpu_reproducible 1 --mca coll_gpu_topology 0,1,2 \
    tests/mpi/directed sums-ignore-size

if simulated; then
    # Under MPS every rank is a leader.
    CUDA_SIM_MPS=1 launch 4 --mca coll_gpu_fragment_size 64k --mca coll_gpu_report 1 \
        --mca coll_gpu_topology 0,0,1,1 tests/mpi/directed network-bytes
    expect_row 3 allreduce 1 "$n" large network direct strip_mine "pinned fragments"
    CUDA_SIM_MPS=1 property 5 83000 40 --mca coll_gpu_fragment_size 4k "${pretend[@]}" 0,0,1 -- --network
    export CUDA_SIM_DEVICES=3
    launch 4 "${pretend[@]}" 0,0,0,1 tests/mpi/directed --spread changing-gpus
    property 4 82000 40 --mca coll_gpu_reproducible 1 "${pretend[@]}" 0,1 -- --spread --network

    echo "== GPUs that cannot map each other are nodes of their own, in two levels"
    isolated=(-x CUDA_SIM_PEER_ACCESS=0 --mca coll_gpu_fragment_size 4k "${pretend[@]}")
    property 6 84000 40 "${isolated[@]}" 0,0,0,1,1,1 -- --spread --network --no-ipc
    expect_line " [1-9][0-9]* network,"
    # Ranks 0 and 3 share a GPU, and stay one node. The first call alone tries to map the others.
    launch 5 -x CUDA_SIM_TRACE=1 --mca coll_gpu_report 1 "${isolated[@]}" 0,0,0,0,1 \
        tools/coll-gpu-bench -c allreduce -s 64k -t 50ms >/dev/null
    expect_row 1 allreduce "$n" "$n" large network direct strip_mine "pinned fragments"
    expect_row 3 allreduce "$n" "$n" large network direct strip_mine "several nodes"
    opens=$(grep -c cuIpcOpenMemHandle "$log")
    ((opens <= 20)) || fail "$opens attempts to map, where the first call makes 17"

    echo "== Nodes enough for two levels"
    # So many ranks are slow, whatever count of cases was asked for.
    COLL_GPU_TEST_CASES=12 property 17 85000 12 --mca coll_gpu_fragment_size 4k "${pretend[@]}" \
        "$(seq -s, 17)" -- --network --whole
    expect_line " [1-9][0-9]* network,"
fi
