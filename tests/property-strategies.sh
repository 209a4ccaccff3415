#!/usr/bin/env bash
# The property test under the other copy strategies, with the large algorithms made common.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/common.sh"

shrink_small_bins
# Copies through the host banks are the engine's, whatever the strategy.
property 5 10000 300 --mca coll_gpu_copy_strategy single_elected --mca coll_gpu_host_bank_size 0 \
    "${small_bins[@]}"
expect_share zero_copy 20
expect_share banked 20
property 5 20000 300 --mca coll_gpu_copy_strategy engine "${small_bins[@]}"
expect_share zero_copy 20
expect_share banked 20
