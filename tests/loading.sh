#!/usr/bin/env bash
# How the component is found, that all ranks must have it or none, and that it leaves programs
# without CUDA alone.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/common.sh"

echo "== CUDA is never initialised"
# These parts of hwloc would initialise it themselves.
HWLOC_COMPONENTS=-opencl,-cuda,-nvml,-gl \
    launch 3 --mca coll_gpu_report 1 tests/mpi/host-only --cuda-stays-off
expect_line '^\[coll/gpu 0\] no device buffer was seen'
reject_line '^\[coll/gpu [12]\]'

echo "== Merely on the path, with no --mca coll; the example"
selection=()
launch 3 --mca coll_gpu_report 1 examples/allreduce
[ "$(grep -c ': 1048576 of 1048576 sums are right' "$log")" = 3 ] || fail "a rank has wrong sums"
expect_row 2 allreduce 1 4194304 large zero-copy direct strip_mine -

echo "== On some ranks only"
stock=(tests/mpi/host-only --stock)

# refused VARIABLE=VALUE MESSAGE: rank 0 of 3 has that in its environment.
refused() {
    local status=0
    launch 1 env "$1" "${stock[@]}" : -n 2 "${stock[@]}" || status=$?
    # Another rank may be first to end the job, on missing the one that left. 124 is the timeout's.
    ((0 < status && status < 124)) || fail "with $1 on one rank the exit status is $status"
    expect_line "coll_gpu_priority is $2, so .* Give all ranks the same"
    reject_line "on rank 1, but|FAILED: no progress"
}

last="95 on rank 2, but on rank 0 the component is"
refused OMPI_MCA_coll=^gpu "$last not loaded, or does not answer"
refused OMPI_MCA_coll_gpu_priority=-1 "$last at -1"
OMPI_MCA_pmix_base_collect_data=0 refused OMPI_MCA_coll_gpu_priority=-1 "$last at -1"
refused OMPI_MCA_coll_gpu_priority=20 "($last at 20|20 on rank 0, but on rank 1 the component is at 95)"

echo "== The rank that ends the job is past the fences of MPI_Init, in which a loss can hang mpirun"
OMPI_MCA_coll_base_verbose=9 refused OMPI_MCA_coll_gpu_priority=-1 "$last at -1"
process=$(sed -n 's/.*:\([0-9]*\)\] coll.gpu: coll_gpu_priority is .*/\1/p' "$log")
expect_line ":$process\] coll:base:comm_select: new communicator"

echo "== Off is the same as not loaded; harmless differences pass if the check is off"
launch 1 env OMPI_MCA_coll=^gpu "${stock[@]}" : -n 1 env OMPI_MCA_coll_gpu_priority=-1 "${stock[@]}" \
    : -n 1 env OMPI_MCA_coll_gpu_priority=-2 "${stock[@]}"
reject_line "coll.gpu"
launch 1 --mca coll_gpu_check_priority 0 tests/mpi/host-only \
    : -n 1 env OMPI_MCA_coll_gpu_priority=96 tests/mpi/host-only
reject_line "coll.gpu"

echo "== No driver: where the machine has one, an empty file hides it"
selection=(--mca coll gpu)
run=(./run)
mkdir "$scratch/lib"
if tests/find-gpu >/dev/null 2>&1; then
    touch "$scratch/lib/libcuda.so.1"
fi
LD_LIBRARY_PATH=$scratch/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} launch 3 tests/mpi/host-only
reject_line "coll.gpu"
