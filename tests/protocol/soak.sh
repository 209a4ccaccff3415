#!/usr/bin/env bash
# A seeded mix of collectives on 8 ranks gives right results, and its memory stays flat.
# usage: soak.sh [CALLS [MPIRUN OPTION]...]
# Device memory is measured for the whole card, so a run with CALLS needs the card to itself. One
# without is short, and always simulated.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/../common.sh"

use_banks
[ $# -gt 0 ] || use_simulator
launch 8 "${@:2}" tests/protocol/soak "${1:-5000}" "${COLL_GPU_TEST_SEED:-1}"
some='[1-9][0-9]*'
expect_line "calls passed .* zero_copy $some banked $some staged $some .* host $some"
