#!/usr/bin/env bash
# The short matrix under compute-sanitizer's racecheck and memcheck. Not part of make check.
# usage: sanitize.sh [STRATEGY]...
# shellcheck source=tests/common.sh
. "$(dirname "$0")/../common.sh"

! simulated || skip "compute-sanitizer needs a real GPU"

# check TOOL SUMMARY [STRATEGY]...
check() {
    timeout --kill-after 10 "$seconds" compute-sanitizer --tool "$1" --error-exitcode 1 \
        tests/kernels/matrix --short "${@:3}" 2>&1 | tee "$log"
    expect_line "$2"
}

check memcheck 'ERROR SUMMARY: 0 errors' "$@"
check racecheck 'RACECHECK SUMMARY: 0 hazards displayed \(0 errors, 0 warnings\)' "$@"
