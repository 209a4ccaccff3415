#!/usr/bin/env bash
# Each driver call and each kernel fails in turn, in a call whose kernel is launched early.
# shellcheck source=tests/faults/routes.sh
. "$(dirname "$0")/routes.sh"

use_simulator
for fault in once sticky kernel; do
    CUDA_SIM_MPS=1 launch 3 tests/faults/sweep $fault cold early
done
