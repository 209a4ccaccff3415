#!/usr/bin/env bash
# With UCX's memory events, peers close their mappings before a free goes on. The reapers alone
# would take a tenth of a second, and so miss nearly every round.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/../common.sh"

# UCX hooks the driver if it has CUDA support and is in use. Otherwise the test does that for it.
if [[ ${transport[*]} == *cuda_copy* ]]; then
    echo "UCX's own hooks announce the frees."
    hook=()
elif "${run[@]}" tests/leaks/leaks --hook 2>/dev/null || [ $? != 77 ]; then
    hook=(--hook)
else
    skip "libucm or its header is not installed"
fi

launch 3 tests/leaks/leaks "${hook[@]}" recalled
expect_line 'before the free in ([6-9]|10) of 10'

launch 3 -x UCX_MEM_EVENTS=no tests/leaks/leaks "${hook[@]}" recalled
expect_line 'before the free in [0-5] of 10'

# So an arena of any size is mapped. This fills the card, as whole-device.sh does.
if simulated || [ "${COLL_GPU_TEST_ALONE:-0}" = 1 ]; then
    launch 2 tests/leaks/leaks --alone "${hook[@]}" arenas
fi
