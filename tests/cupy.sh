#!/usr/bin/env bash
# mpi4py with CuPy arrays. CuPy needs the CUDA runtime, which the simulator cannot run.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/common.sh"

python=${PYTHON:-python3}
! simulated || skip "CuPy needs a real GPU"
"$python" -c 'import cupy, mpi4py' || skip "$python lacks CuPy or mpi4py"

launch 3 --mca coll_gpu_report 1 "$python" -m mpi4py "$tests/python/cupy_collectives.py"
for collective in bcast scatter gather allgather alltoall allreduce; do
    expect_row 2 $collective "$n" "$n" "small(_known)?" zero-copy direct strip_mine -
    expect_row 2 $collective "$n" "$n" "large(_known)?" zero-copy direct strip_mine -
done
expect_row 2 iallreduce 2 "$n" small zero-copy direct strip_mine -
expect_row 2 scan 1 "$n" small "$unmapped" direct strip_mine "(not mappable|host bank, as MPS is off)$pool"
reject_line " staged | stock +stock "
