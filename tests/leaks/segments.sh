#!/usr/bin/env bash
# Shared segments are private, and none is left after kill -9. Ranks need not share process ids.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/../common.sh"

use_banks
launch_failing 3 tests/leaks/leaks segments
expect_line "all segments are private"
mapfile -t ids < <(sed -n 's/^segment //p' "$log")
[ "${#ids[@]}" -ge 6 ] || fail "the job named only ${#ids[@]} segments"

# The launcher may return before the last rank is quite gone.
for ((tries = 0; ; tries++)); do
    left=$("${run[@]}" tests/leaks/leaks --count-segments "${ids[@]}")
    [ "$left" != 0 ] || break
    [ "$tries" -lt 300 ] || fail "$left segments are left"
    sleep 0.1
done

unshare --pid --fork true || skip "no PID namespace can be made"
# Open MPI's own shared memory goes by process ids.
transport=(--mca pml ob1 --mca btl "self,tcp" --mca btl_tcp_if_include lo)
# The real driver needs a /proc of the namespace. The simulator reaches its peers through the old one.
namespace=(unshare --pid --fork --kill-child)
simulated || namespace+=(--mount-proc)
launch 3 "${namespace[@]}" tests/leaks/leaks any-namespace
expect_line "the process ids sum to 3,"
! simulated || expect_line "the path is zero_copy"
