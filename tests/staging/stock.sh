#!/usr/bin/env bash
# Which calls give device memory to Open MPI. None does, unless that is CUDA-aware.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/../common.sh"

nodes=(--mca coll_gpu_topology "0,0,1")
given=("${transport[@]}")

use_transport ob1
launch 3 --mca opal_cuda_support 0 tests/staging/staging derived-types plain-types kinds-of-memory
reject_line "point-to-point"
launch 2 tests/staging/staging base-inside

# warns CAUSE REMEDY: the tool and the report do, once each.
warns() {
    local warning="$1, so point-to-point calls on device buffers will crash\. .*$2"
    launch 2 --mca opal_cuda_support 0 --mca coll_gpu_report 1 tools/coll-gpu-info
    expect_line "^send/recv .*$warning"
    expect_line "^\[coll/gpu 0\] .*$warning"
    [ "$(grep -c point-to-point "$log")" = 2 ] || fail "the warning was repeated"
}

if [[ $("${run[@]}" "${OMPI_INFO:-ompi_info}" --parsable --all) != *mpi_built_with_cuda_support:value:true* ]]; then
    launch 3 "${nodes[@]}" tests/staging/staging faces
    warns "no CUDA support" "conda package"
    echo "This Open MPI is not CUDA-aware, so only that is tested."
    exit
fi
warns "switched off" OMPI_MCA_opal_cuda_support=1
launch 2 --mca opal_cuda_support 1 --mca coll_gpu_report 1 tools/coll-gpu-info
expect_line "^send/recv +Open MPI's CUDA support is on$"
reject_line "point-to-point"

# UCX has CUDA only on a real GPU.
if [[ ${given[*]} == *opal_cuda_support* ]]; then
    transport=("${given[@]}")
    staging=(tests/staging/staging --pass-all)
else
    transport+=(--mca opal_cuda_support 1)
    staging=(tests/staging/staging --pass-plain)
fi

launch 3 --mca coll_gpu_report 1 "${staging[@]}" derived-types plain-types kinds-of-memory reductions
expect_row 1 ialltoallv 4 "$n" stock stock - - intercommunicator
expect_row 1 bcast_init 2 "$n" stock stock - - "host buffer"
launch 3 "${staging[@]}" point-to-point
launch 3 "${staging[@]}" beside-host
CUDA_SIM_MPS=1 launch 3 "${staging[@]}" beside-host
launch 3 --mca coll_gpu_protocol direct "${staging[@]}" managed
launch 3 "${nodes[@]}" "${staging[@]}" faces
launch 2 --mca coll_gpu_bank_size 4m "${staging[@]}" past-the-bank

launch 3 --mca coll_gpu_network_memory host tests/staging/staging derived-types plain-types
launch 3 --mca coll_gpu_verify 1 tests/staging/staging plain-types

launch 6 --mca coll_gpu_report 1 "${nodes[@]}" tests/mpi/directed halo
for call in neighbor_alltoallw ineighbor_alltoallw neighbor_alltoallw_init; do
    expect_row 5 $call 4 "$n" stock stock - - "several nodes"
done
reject_line " staged .* several nodes$"

launch 3 --mca coll_gpu_report 1 "${nodes[@]}" tests/buffers/buffers --nodes long-receives absent-neighbors
for call in bcast iscatter neighbor_allgather_init neighbor_alltoall; do
    expect_row 1 $call "$n" "$n" stock stock - - "several nodes"
done
reject_line " staged "

# Over ob1 fragments are pinned by default, and then no call is zero-copy.
! simulated || launch 3 --mca coll_gpu_topology 0,1,2 tests/staging/staging zero-copy
lone=(--mca coll_gpu_topology "0,1,2,3" --mca coll_gpu_network_memory device)
shared=(--mca coll_gpu_topology "0:0,0:0,1:0,1:1" --mca coll_gpu_network_memory device)
launch 3 --mca coll_gpu_report 1 "${lone[@]}" "${staging[@]}" zero-copy
expect_row 1 ibcast "$n" "$n" large_known network direct strip_mine "user buffers"
launch 4 "${shared[@]}" "${staging[@]}" zero-copy
CUDA_SIM_MPS=1 launch 4 "${shared[@]}" "${staging[@]}" zero-copy
! simulated || CUDA_SIM_MPS=1 launch 3 "${nodes[@]}" --mca coll_gpu_network_memory device \
    --mca coll_gpu_ipc_cache 0 tests/staging/staging zero-copy-holds-nothing
launch 4 "${lone[@]}" tests/mpi/directed mismatched-agreement
shrink_small_bins
property 4 122000 100 --mca coll_gpu_report 1 "${lone[@]}" "${small_bins[@]}" -- --network
expect_line " user buffers$"

# Ranks that take turns stage all but the longest calls.
CUDA_SIM_MPS=1 property 5 120400 200
if simulated || under_mps; then
    expect_share stock 1
fi
property 4 121000 150 --mca coll_gpu_report 1 "${nodes[@]}"
expect_share stock 10
expect_reasons

# Buffers that Open MPI is not safe with, though it takes their kind of memory.
launch 3 "${staging[@]}" self-edges packed-type
launch 3 tests/buffers/buffers partly-registered
launch 3 tests/faults/life reset mixed-short inter-indexed
