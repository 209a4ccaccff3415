#!/usr/bin/env bash
# Each driver call of one rank's later collective fails in turn, and the next works again.
# shellcheck source=tests/faults/routes.sh
. "$(dirname "$0")/routes.sh"

use_simulator
# With no cache, a mapping that a failure leaves in use shows as one that is still open.
OMPI_MCA_coll_gpu_ipc_cache=0 sweep_every_route once warm

# Stripes need the cache.
launch 3 --mca coll_gpu_report 1 tests/faults/sweep once warm striped >/dev/null
for call in scatter iscatter scatter_init; do
    expect_row 1 $call "$n" "$n" ".*" banked direct strip_mine "striped, as MPS is off"
done
