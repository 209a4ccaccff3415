#!/usr/bin/env bash
# The reaper gives freed memory back while no rank is in MPI, and whatever becomes of an exporter.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/../common.sh"

use_banks
timeout --kill-after 10 "$seconds" "${run[@]}" tests/leaks/reaper
launch 3 tests/leaks/leaks freed freed-under-request resets many-allocations
launch 2 tests/leaks/leaks allowance
launch 2 tests/leaks/leaks freed-under-init empty-after-reset
