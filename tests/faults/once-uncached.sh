#!/usr/bin/env bash
# As once.sh, with no cache of mappings: one that a failure leaves in use shows as still open.
# shellcheck source=tests/faults/routes.sh
. "$(dirname "$0")/routes.sh"

use_simulator
OMPI_MCA_coll_gpu_ipc_cache=0 sweep_every_route once warm
