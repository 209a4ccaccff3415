#!/usr/bin/env bash
# Each kernel of one rank faults in turn; and calls fail while slow work is still queued.
# shellcheck source=tests/faults/routes.sh
. "$(dirname "$0")/routes.sh"

use_simulator
for warmth in cold warm; do
    launch 3 tests/faults/sweep kernel $warmth one-gpu
    launch 3 "${two_gpus[@]}" tests/faults/sweep kernel $warmth two-gpus
    launch 3 "${two_nodes[@]}" tests/faults/sweep kernel $warmth two-nodes
done

# An executor asks about its stream only when a launch has lasted a millisecond.
export CUDA_SIM_DELAY_US=1500
launch 3 tests/faults/sweep once warm small host-banks pushed pulled concurrent
launch 3 "${two_gpus[@]}" tests/faults/sweep once warm by-gpu
