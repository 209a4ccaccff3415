#!/usr/bin/env bash
# Two nodes of two ranks, made of this machine with a host name each. All traffic is on loopback.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/common.sh"

unshare --uts true || skip "a host name of its own (unshare --uts) is refused"

use_transport "${COLL_GPU_TEST_TRANSPORT:-ob1}" --nodes nodea:2,nodeb:2
launch 4 --mca coll_gpu_report 1 tests/mpi/directed fast-path-barred
expect_row 0 allreduce "$n" "$n" stock staged - - "several nodes"
expect_row 3 ibcast "$n" "$n" stock staged - - "several nodes"
property 4 70000 150 -- --may-stage
