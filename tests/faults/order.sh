#!/usr/bin/env bash
# On every route: default-stream order, sleeping ranks, and synchronous sends.
# shellcheck source=tests/faults/routes.sh
. "$(dirname "$0")/routes.sh"

on_every_route tests/faults/life default-stream,sleepers,synchronous-send
launch 3 tests/faults/life sleepers,synchronous-send on-host

# The routes are what their names say, unless the GPU is under MPS.
use_simulator
any='[a-z_-]+'
launch 3 --mca coll_gpu_report 1 tests/faults/life plain one-gpu
expect_row 0 allreduce 1 "$n" large banked "$any" "$any" "not mappable$pool"
expect_row 0 reduce 1 "$n" small banked "$any" "$any" "host bank, as MPS is off$pool"
expect_row 0 allgather 1 "$n" small zero-copy "$any" "$any" -
expect_row 0 allgather 1 "$n" small concurrent "$any" "$any" "not mappable$pool"
expect_row 2 bcast 1 "$n" small_unknown zero-copy "$any" "$any" -
expect_row 2 bcast 1 "$n" large_unknown zero-copy "$any" "$any" -
expect_row 2 bcast 1 "$n" small_unknown staged - - "no IPC$pool"
expect_row 0 allreduce 1 "$n" large_extra_topo staged - - "user op"
expect_row 0 scatter 1 "$n" stock "staged|stock" - - "host buffer"
expect_row 2 scatter 1 12000 small_known banked direct "$any" "not mappable$pool"
expect_row 2 gather 1 4800 large banked "$any" "$any" "host bank, as MPS is off$pool"
