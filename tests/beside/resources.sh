#!/usr/bin/env bash
# Setting up and cleaning up do not wait for the program's own kernel.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/../common.sh"

use_banks
launch 3 tests/beside/beside --cuda-first first-call
launch 3 tests/beside/beside new-executors communicators requests small-tables large-tables
launch 3 --mca coll_gpu_topology 0,1,0 tests/beside/beside --cuda-first \
    first-call communicators requests
launch 2 tests/beside/beside staged-sizes

# A job of their own: the mappings that other tests leave stale would count towards the bound.
launch 3 tests/beside/beside reused-addresses large-free
