#!/usr/bin/env bash
# A representative subset under compute-sanitizer's memcheck. Not part of make check.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/common.sh"

! simulated || skip "compute-sanitizer needs a real GPU"

# The component probes with driver calls that may fail, so those are not errors.
memcheck=(compute-sanitizer --tool memcheck --report-api-errors no --error-exitcode 1)
ranks=3

check() {
    launch $ranks "$@"
    [ "$(grep -c 'ERROR SUMMARY: 0 errors' "$log")" = $ranks ] || fail "a rank is not clean"
}

check "${memcheck[@]}" tests/mpi/directed every-type-and-op every-collective reused-address
for strategy in direct single_elected; do
    check --mca coll_gpu_copy_strategy $strategy --mca coll_gpu_bank_size 256k \
        --mca coll_gpu_host_bank_size 4k "${memcheck[@]}" \
        tests/mpi/property --cases "${COLL_GPU_TEST_CASES:-200}"
done
