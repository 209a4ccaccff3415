#!/usr/bin/env bash
# A call is stopped at each of its steps; and coll_gpu_verify finds a result that was tampered with.
# shellcheck source=tests/stops/scheduled.sh
. "$(dirname "$0")/scheduled.sh"

# The stock component's part of a call cannot be stopped without revocation.
launch 3 "${stops[@]}" stop small large device-banks host-banks pulled-banks pulled-rounds \
    long-host-banks irregular pushed pulled sent concurrent
expect_line "^sent: $n blows"
launch 3 "${two_gpus[@]}" "${stops[@]}" stop by-gpu concurrent-rounds

verify=(--mca coll_gpu_verify 1)
launch 3 "${verify[@]}" "${stops[@]}" corrupt small large device-banks irregular pulled concurrent
expect_line "rank 0 .*: allreduce: the result of the algorithm small is not the host's, from byte 3 of block 0"
launch 3 "${verify[@]}" "${two_nodes[@]}" "${stops[@]}" corrupt network-sum
