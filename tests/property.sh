#!/usr/bin/env bash
# The property test with default parameters, on 1 to 9 ranks.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/common.sh"

property 9 0 700 -- --churn
expect_share zero_copy 20
expect_share "$unmapped" 20
expect_share "staged|stock" 10
expect_share host 10
expect_share "new buffer" 1
