#!/usr/bin/env bash
# Host programs that lean on Open MPI's ways pass the same checks without the component and with it.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/../common.sh"

habits=(aliased-buffers late-receiver probe-after-barrier root-runs-ahead uneven-gather
    mixed-signedness long-mixed-signedness short-operands crossed-order stray-bcast)

launch 4 tests/host/habits "${habits[@]}"
launch 4 --mca coll_gpu_topology 0,0,1,1 tests/host/habits long-mixed-signedness

# Ranks whose settings differ find that out in a long call, and still run it.
for nodes in 0 0,0,1,1; do
    OMPI_MCA_coll_gpu_topology=$nodes launch 3 tests/host/habits long-mixed-signedness : \
        -n 1 env OMPI_MCA_coll_gpu_timeout=100 tests/host/habits long-mixed-signedness
    expect_line "coll_gpu_timeout differs"
done

selection=(--mca coll ^gpu)
launch 4 tests/host/habits --stock "${habits[@]}"
