#!/usr/bin/env bash
# On device buffers, MPI_BYTE takes only the bitwise ops.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/../common.sh"

launch 3 tests/buffers/buffers byte-arithmetic byte-arithmetic-beside-host bitwise-bytes host-bytes
for collective in reduce allreduce reduce_scatter reduce_scatter_block scan exscan reduce_local; do
    expect_line ": $collective: MPI_BYTE has no arithmetic: .*bfloat16.* pass "
done

launch 3 --mca coll_gpu_topology 0,0,1 \
    tests/buffers/buffers --nodes byte-arithmetic byte-arithmetic-beside-host
