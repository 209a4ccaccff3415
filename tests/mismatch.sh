#!/usr/bin/env bash
# A component that was built for another Open MPI warns once, and the stock components run the job.
# COLL_GPU_TEST_FOREIGN may name components that were built for other series, separated by colons.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/common.sh"

run=(env "OMPI_MCA_opal_mca_base_component_path=$scratch/components:SYSTEM_DEFAULT")
mkdir "$scratch/components"

# stands_aside COMPONENT REASON
stands_aside() {
    local flag
    cp "$1" "$scratch/components/mca_coll_gpu.so"
    for flag in "--mca coll gpu" ""; do
        read -ra selection <<<"$flag"
        launch 3 --mca coll_gpu_report 1 tests/mpi/host-only --stock
        expect_line "^coll/gpu: built for Open MPI v[0-9.]+, but loaded by Open MPI v$major\..*: $2\. The job"
        [ "$(wc -l <"$log")" = 1 ] || fail "the warning is not the only line"
    done
}

stands_aside tests/mismatch/.libs/debug.so "it is (not )?a debug build"
stands_aside tests/mismatch/.libs/layout.so "its ompi_communicator_t has $n bytes, not $n"
IFS=: read -ra foreign <<<"${COLL_GPU_TEST_FOREIGN-}"
for component in "${foreign[@]}"; do
    stands_aside "$component" "it is of another series"
done
