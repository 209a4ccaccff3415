#!/usr/bin/env bash
# Virtual memory is mapped piece by piece, and never stale. Where it cannot be, it is banked.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/../common.sh"

use_banks
launch 3 tests/leaks/leaks unmapped pieces absent-owner
launch 3 tests/leaks/leaks no-socket # alone, since no rank may be listening yet
