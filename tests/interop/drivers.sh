#!/usr/bin/env bash
# A driver such as R535 serves the fast path. One that cannot load the kernels gives right results,
# staged, and the job says so once.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/../common.sh"
use_simulator

# with_driver AGE PROGRAM...: see old_driver.c
with_driver() {
    launch 3 env "LD_PRELOAD=$PWD/tests/interop/.libs/old-driver.so" "COLL_GPU_TEST_DRIVER=$1" "${@:2}"
}

for age in no-func-load no-mps; do
    with_driver $age tests/interop/first-calls zero-copy
    reject_line "coll/gpu:"
done
with_driver no-func-load,no-mps tools/coll-gpu-info --device 0
expect_line "^GPU .* MPS unknown"
expect_line "^self-test +allreduce of 1 MiB: right, zero-copy$"
with_driver no-mps tests/mpi/property --cases 5
expect_line "cases passed"

# CUDA_ERROR_INVALID_IMAGE, _NO_BINARY_FOR_GPU and _UNSUPPORTED_PTX_VERSION
for error in 200 209 222; do
    with_driver load=$error tests/interop/first-calls staged
    [ "$(grep -c "coll/gpu:" "$log")" = 1 ] || fail "there should be one message"
    expect_line "coll/gpu: the kernels cannot be loaded.*(driver|--with-cuda-arch)"
done

! with_driver last-major,load=200 tools/coll-gpu-info --device 0 || fail "no problem was found"
expect_line "^PROBLEM +The driver cannot load kernels that CUDA $n has built. Install a driver"
