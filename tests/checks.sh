#!/usr/bin/env bash
# The messages for mistakes, and coll_gpu_timeout, coll_gpu_strict and coll_gpu_verify.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/common.sh"

launch 4 tests/mpi/directed mismatched-calls overruns timeouts
expect_line "rank 0 .*: allreduce: rank 3 called scan instead"
expect_line "rank 0 .*: allreduce: the op is MPI_SUM here and MPI_MAX on rank 3"
expect_line "rank 0 .*: bcast: the root is 0 here and 3 on rank 3"
expect_line "allreduce: rank 0 sends 400 bytes where rank 3 sends 200"
expect_line "rank 3 .*: bcast: the .*buffer spans 4096 bytes .* past its allocation of 4092 bytes"
expect_line "rank 0 .*: bcast: rank 3 has failed to give its data"
for collective in alltoall allreduce allgather alltoallv; do
    expect_line ": $collective: not done after 0.1 s .* have not arrived: ([0-2], )*3\.$"
done
# On a busy machine another rank may be overdue too, but not in every call.
expect_line "have not arrived: 3\.$"

launch 4 --mca coll_gpu_topology 0,0,1,1 tests/mpi/directed mismatched-agreement
expect_line "rank 0 .*: allreduce: a block has 360000 bytes on rank 3 and 360004 on rank 0"
expect_line "rank 0 .*: allreduce: the op is MPI_SUM here and MPI_MAX on rank 3"
expect_line "rank 3 .*: allreduce: the op is MPI_MAX here and MPI_SUM on rank [012]"
expect_line "rank 1 .*: allreduce: rank 3 called bcast instead"
expect_line "rank 2 .*: bcast: the root is 0 here and 3 on rank 3"

for test in stranded stranded-request; do
    launch_failing 3 tests/mpi/directed $test
    expect_line "allreduce: not done after 1 s .* have not arrived: 2\.$"
    expect_line "allreduce: .* cannot be stopped"
done

launch_failing 2 tests/mpi/directed stopped-in-line
expect_line "both calls have failed"
reject_line FAILED

# The first call on device buffers finds it.
launch_failing 1 tests/mpi/directed mismatched-calls : \
    -n 1 env OMPI_MCA_coll_gpu_strict=1 tests/mpi/directed mismatched-calls
expect_line "coll_gpu_strict differs from rank 0's"
expect_line "MPI_ERR_ARG"

launch 3 --mca coll_gpu_strict 1 --mca coll_gpu_protocol direct tests/mpi/directed strictness
expect_line "rank 1 .*: allreduce: the data went through the host \(host buffer\)"

# No right result is taken for wrong, not even sums that round. stops/steps.sh has wrong ones.
verify=(--mca coll_gpu_verify 1)
launch 4 "${verify[@]}" tests/mpi/directed reproducible-sums
property 4 90000 150 "${verify[@]}" -- --may-stage
expect_share zero_copy 20
expect_share "$unmapped" 20
property 4 91000 40 "${verify[@]}" --mca coll_gpu_bcast_algorithm unknown -- --any-path --only bcast
