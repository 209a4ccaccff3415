#!/usr/bin/env bash
# Nonblocking and persistent calls in hostile orders: by default, and with one small bank and two slots.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/common.sh"

use_banks
orders=(tests/mpi/directed
    start-ignores-peers start-ignores-gpu many-outstanding persistent-orders mixed-traffic
    idup-in-flight later-work-is-not-awaited start-uploads-no-table upload-passes-stuck-launch
    sleeping-executor)
launch 4 "${orders[@]}"
launch 4 --mca coll_gpu_bank_size 64k --mca coll_gpu_host_bank_size 4k --mca coll_gpu_slots 2 \
    "${orders[@]}"
