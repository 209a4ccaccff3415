#!/usr/bin/env bash
# Host programs that lean on Open MPI's ways pass the same checks without the component and with it.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/../common.sh"

habits=(aliased-buffers late-receiver probe-after-barrier root-runs-ahead uneven-gather
    mixed-signedness long-mixed-signedness short-operands crossed-order stray-bcast)

launch 4 tests/host/habits "${habits[@]}"
launch 4 --mca coll_gpu_topology 0,0,1,1 tests/host/habits long-mixed-signedness

selection=(--mca coll ^gpu)
launch 4 tests/host/habits --stock "${habits[@]}"
