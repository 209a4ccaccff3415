#!/usr/bin/env bash
# The kernels that are launched early, in one process.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/../common.sh"

! simulated || export CUDA_SIM_PATIENCE_US=2000
timeout --kill-after 10 "$seconds" "${run[@]}" tests/kernels/matrix --early
