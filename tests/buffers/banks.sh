#!/usr/bin/env bash
# Buffers that a program keeps leave the bank, and a failed call leaves no copy in flight.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/../common.sh"

use_banks
launch 3 tests/buffers/buffers failed-calls failed-behind-work kept-apart kept-in-rotation \
    kept-in-burst

if simulated; then
    CUDA_SIM_DELAY_US=20000 launch 3 tests/buffers/buffers failed-leaves-idle
fi
