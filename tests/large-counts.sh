#!/usr/bin/env bash
# The MPI_Name_c functions. With --huge, or on a real GPU, counts past 2^31 too.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/common.sh"

[ "$major" -ge 6 ] || skip "large counts need Open MPI 6.0 or later"
launch 2 tests/mpi/large-counts
if [ "${1-}" = --huge ] || ! simulated; then
    launch 2 tests/mpi/large-counts --huge
fi
