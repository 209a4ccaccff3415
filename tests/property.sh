#!/usr/bin/env bash
# The property test with default parameters, on 1 to 9 ranks.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/common.sh"

property 9 0 700
