#!/usr/bin/env bash
# Waits give up the CPU when Open MPI's own would, and long blocking ones in any case.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/../common.sh"

use_banks
launch 3 tests/protocol/yield
expect_line "every wait yields"

# As where ranks outnumber cores unknown to Open MPI. A request is awaited by its loop, not ours.
launch 3 env OMPI_MCA_mpi_yield_when_idle=0 tests/protocol/yield --blocking
expect_line "every wait yields"
