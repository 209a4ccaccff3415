#!/usr/bin/env bash
# What only the device's free memory can show. This fills the card, and so takes a real one only if
# COLL_GPU_TEST_ALONE=1 says that nothing else is using it.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/../common.sh"

use_banks
[ "${COLL_GPU_TEST_ALONE:-0}" = 1 ] || use_simulator

launch 2 tests/leaks/leaks --alone freed unmapped refill
launch 6 tests/leaks/leaks --alone shared-budget
launch 4 tests/leaks/leaks --alone kept-within-budget
launch 3 tests/leaks/leaks --alone working-set overlapping-spans spans-after-reset
launch 3 tests/leaks/leaks --alone full-device
launch 2 tests/leaks/leaks --alone live-communicators
! simulated || launch 8 -x CUDA_SIM_DEVICES=8 tests/leaks/leaks --alone own-gpus
