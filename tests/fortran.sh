#!/usr/bin/env bash
# A Fortran program on device memory. It is built here, as only this test needs the compiler.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/common.sh"

fortran=${MPIFORT:-mpifort}
"$fortran" --version || skip "$fortran does not work"
# shellcheck disable=SC2086 # several words
"$fortran" -std=f2018 -Wall -J "$scratch" "$tests/mpi/collectives.f90" -o "$scratch/collectives" \
    ${CUDA_LIBS:--L/usr/local/cuda/lib64/stubs -lcuda}

launch 3 --mca coll_gpu_report 1 "$scratch/collectives"
for collective in allreduce scan iallreduce bcast; do
    expect_row 2 $collective 1 "$n" "small(_known)?" zero-copy direct strip_mine -
done
