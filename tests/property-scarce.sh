#!/usr/bin/env bash
# The property test with a bank that forces many rounds, and two slots.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/common.sh"

use_banks
shrink_small_bins
property 6 31000 300 --mca coll_gpu_bank_size 64k --mca coll_gpu_host_bank_size 4k \
    --mca coll_gpu_slots 2 "${small_bins[@]}"
expect_share zero_copy 20
expect_share banked 20
