#!/usr/bin/env bash
# Staging is bounded. When memory of any kind runs out, all ranks take a slower path, and recover.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/../common.sh"

use_banks
# UCX would put its own shmat in place of the one that refuses.
use_transport ob1
export OMPI_MCA_osc=^ucx

launch 3 tests/leaks/leaks running-out no-persistent-segment
launch 4 --mca coll_gpu_topology 0:0,0:1 tests/leaks/leaks no-bank-for-sums
launch 2 tests/leaks/leaks no-host-bank bounded-staging tables sparse-staging
timeout --kill-after 10 "$seconds" "${run[@]}" tests/leaks/scratch
