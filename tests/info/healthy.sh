#!/usr/bin/env bash
# coll-gpu-info finds no problem in a sound set-up, under mpirun and alone.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/../common.sh"

launch 3 --mca coll_gpu_bcast_small_max 4k --mca coll_gpu_bcast_algorithm auto,large_sequential \
    tools/coll-gpu-info --device 0
expect_line "^component .*/mca_coll_gpu.so, built for Open MPI v$major\..*: the ABI matches$"
expect_line "^priority +95: outranked by no component$"
expect_line "^driver +for CUDA $n\.$n$"
expect_line "^ranks +3 on 1 node; 3 on this node, 3 on this GPU$"
expect_line "^IPC +works$"
expect_line "^bins +small_known up to 4 KiB, then large_sequential: bcast$"
expect_line "^bins +small up to auto, then large: allgather allgatherv .* alltoall "
[ "$(grep -c '^self-test .*: right, zero-copy$' "$log")" = 4 ] || fail "a call was not zero-copy"
if grep -q "MPS off" "$log"; then
    expect_line "^advice .*nvidia-cuda-mps-control"
fi
expect_line "^0 problems found"

OMPI_MCA_pml=ob1 OMPI_MCA_btl=self OMPI_MCA_ess_singleton_isolated=1 \
    timeout "$seconds" "${run[@]}" tools/coll-gpu-info 2>&1 | tee "$log"
expect_line "^IPC +not tried"
expect_line "^self-test +allreduce of 1 MiB: right, zero-copy$"
reject_line "^advice"
