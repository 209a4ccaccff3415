#!/usr/bin/env bash
# Virtual memory is mapped piece by piece, and never stale. Where it cannot be, it is banked.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/../common.sh"

use_banks
launch 3 tests/leaks/leaks unmapped pieces absent-owner
launch 3 tests/leaks/leaks no-socket # alone, since no rank may be listening yet

# The pairwise and network protocols remember such a failure too, and go on naming it.
once=(--mca coll_gpu_report 1 tests/leaks/leaks no-socket-once)
for protocol in coll_gpu_bcast_algorithm={small,large}_unknown coll_gpu_topology=0,0,1; do
    launch 3 --mca "${protocol%=*}" "${protocol#*=}" "${once[@]}"
    expect_line "bcast .* virtual memory not shared"
    reject_line "bcast .* (no IPC|not mappable)"
done
