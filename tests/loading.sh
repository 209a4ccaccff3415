#!/usr/bin/env bash
# How the component is found, that the ranks need not agree on it, and that it leaves programs
# without CUDA alone.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/common.sh"

echo "== CUDA is never initialised"
launch 3 --mca coll_gpu_report 1 tests/mpi/host-only --cuda-stays-off
expect_line '^\[coll/gpu 0\] no device buffer was seen'
reject_line '^\[coll/gpu [12]\]'

echo "== Merely on the path, with no --mca coll; the example"
selection=()
launch 3 --mca coll_gpu_report 1 examples/allreduce
[ "$(grep -c ': 1048576 of 1048576 sums are right' "$log")" = 3 ] || fail "a rank has wrong sums"
expect_row 2 allreduce 1 4194304 large zero-copy direct strip_mine -

echo "== Host programs run, and nothing is said, whichever ranks have it; see also host/mixed.sh"
stock=(tests/mpi/host-only --stock)
launch 1 env OMPI_MCA_coll=^gpu "${stock[@]}" : -n 1 env OMPI_MCA_coll_gpu_priority=-1 "${stock[@]}" \
    : -n 1 env OMPI_MCA_coll_gpu_priority=20 "${stock[@]}" : -n 1 "${stock[@]}"
reject_line "coll.gpu"

echo "== Ranks of another priority count as lacking it"
launch 1 --mca coll_gpu_report 1 examples/allreduce \
    : -n 1 env OMPI_MCA_coll_gpu_priority=96 examples/allreduce
[ "$(grep -c ': 1048576 of 1048576 sums are right' "$log")" = 2 ] || fail "a rank has wrong sums"
expect_row 0 allreduce 1 4194304 stock staged - - "not on every rank"

echo "== The ranks find each other though MPI_Init collects no data"
# With pmix_base_async_modex too, Open MPI's own MPI_Init fails if a rank starts 2 s late.
OMPI_MCA_pmix_base_collect_data=0 launch 3 --mca coll_gpu_report 1 examples/allreduce
expect_row 2 allreduce 1 4194304 large zero-copy direct strip_mine -

echo "== No driver: where the machine has one, an empty file hides it"
selection=(--mca coll gpu)
run=(./run)
mkdir "$scratch/lib"
if tests/find-gpu >/dev/null 2>&1; then
    touch "$scratch/lib/libcuda.so.1"
fi
LD_LIBRARY_PATH=$scratch/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} launch 3 tests/mpi/host-only
reject_line "coll.gpu"
