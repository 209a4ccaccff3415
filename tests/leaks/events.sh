#!/usr/bin/env bash
# With UCX's memory events, peers close their mappings before a free goes on. The reapers alone
# would take a tenth of a second, and so miss nearly every round.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/../common.sh"

# UCX hooks the driver if it has CUDA support and is in use. Otherwise the test does that for it.
if [[ ${transport[*]} == *cuda_copy* ]]; then
    echo "UCX's own hooks announce the frees."
    recalled=(tests/leaks/leaks recalled)
elif "${run[@]}" tests/leaks/leaks --hook 2>/dev/null || [ $? != 77 ]; then
    recalled=(tests/leaks/leaks --hook recalled)
else
    skip "libucm or its header is not installed"
fi

launch 3 "${recalled[@]}"
expect_line 'before the free in ([6-9]|10) of 10'

launch 3 -x UCX_MEM_EVENTS=no "${recalled[@]}"
expect_line 'before the free in [0-5] of 10'
