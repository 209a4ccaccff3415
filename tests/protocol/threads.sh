#!/usr/bin/env bash
# The protocol has no data race, and has one as soon as any acquire or release in it is relaxed.
set -euo pipefail

if [ -z "${TSAN_FLAGS-}" ]; then
    echo "SKIPPED: the compiler cannot add ThreadSanitizer to these CFLAGS"
    exit 77
fi
race=66
export TSAN_OPTIONS="halt_on_error=1 exitcode=$race"

# The sanitizer cannot start where the kernel scatters mappings widely. Containers may forbid this.
threads=(tests/protocol/threads)
if setarch -R true 2>/dev/null; then
    threads=(setarch -R "${threads[@]}")
fi

if ! sites=$("${threads[@]}" 2>&1); then
    echo "$sites"
    [[ $sites != *"FATAL: ThreadSanitizer: unexpected memory mapping"* ]] || exit 77
    exit 1
fi
sites=$(sort -u <<<"$sites")
echo "No race."

# The abort flag needs one order of these four, as the explorer assumes. The sanitizer cannot tell.
for site in enter:add error:load raise:swap has_inside:load; do
    if ! grep -qx "coll_gpu_abort_$site:seq_cst" <<<"$sites"; then
        echo "FAILED: coll_gpu_abort_$site is not sequentially consistent"
        exit 1
    fi
done

# Three of them order no payload.
sites=$(grep -Ev '^coll_gpu_abort_(enter|error|raise):' <<<"$sites")
good=true
for site in $sites; do
    status=0
    TSAN_OPTIONS+=" symbolize=0" "${threads[@]}" "$site" >/dev/null 2>&1 || status=$?
    if [ "$status" -eq "$race" ]; then
        echo "A race with $site relaxed."
    else
        echo "FAILED: with $site relaxed, no race is reported; the status is $status"
        good=false
    fi
done
$good
