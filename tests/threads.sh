#!/usr/bin/env bash
# MPI_THREAD_MULTIPLE. The first device call of the job comes from a thread with no context.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/common.sh"

use_banks
launch 3 tests/mpi/directed no-current-context concurrent-threads
