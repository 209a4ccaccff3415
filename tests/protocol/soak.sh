#!/usr/bin/env bash
# A seeded mix of collectives on 8 ranks gives right results, and its memory stays flat.
# usage: soak.sh [CALLS [MPIRUN OPTION]...]
# Device memory is measured for the whole card, so a run with CALLS needs the card to itself. One
# without is short, and always simulated: with MPS and without.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/../common.sh"

some='[1-9][0-9]*'

# soak CONCURRENT CALLS [MPIRUN OPTION]...: CONCURRENT matches the count of that path.
soak() {
    launch 8 "${@:3}" tests/protocol/soak "$2" "${COLL_GPU_TEST_SEED:-1}"
    expect_line "calls passed .* zero_copy $some banked $some concurrent $1 enqueued 0 staged $some .* host $some"
}

if [ $# = 0 ]; then
    use_simulator
    soak 0 5000
    CUDA_SIM_MPS=1 soak "$some" 5000
elif under_mps; then
    soak "$some" "$@"
else
    soak "$n" "$@"
fi
