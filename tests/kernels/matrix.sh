#!/usr/bin/env bash
# Every copy strategy, grid mapping and alignment, in one process.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/../common.sh"

timeout --kill-after 10 "$seconds" "${run[@]}" tests/kernels/matrix "$@"
