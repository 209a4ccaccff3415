#!/usr/bin/env bash
# Fragments lie in device memory only where UCX is sure to take them for that: from 1.19 on, and
# with hooks that see our allocations. Under the simulator UCX only claims to have CUDA support.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/../common.sh"

[[ $("${run[@]}" "${OMPI_INFO:-ompi_info}" --parsable) == *mca:pml:ucx:* ]] ||
    skip "this Open MPI has no UCX"
use_transport ucx
transport+=(--mca coll_gpu_topology "0,1")
if simulated; then
    [[ $(nm -D tests/interop/.libs/cuda-ucx.so) == *ucp_context_query* ]] ||
        skip "UCX's headers are not installed"
    transport+=(-x "LD_PRELOAD=$PWD/tests/interop/.libs/cuda-ucx.so")
elif [[ ${transport[*]} != *cuda_copy* ]]; then
    skip "this UCX has no CUDA support"
fi

# fragments_are MEMORY HOOKS
fragments_are() {
    launch 2 -x "UCX_MEM_CUDA_HOOK_MODE=$2" --mca coll_gpu_report 1 tests/interop/contextless
    expect_row 0 allreduce 1 "$n" large network direct strip_mine "$1 fragments"
    expect_row 0 iallreduce 1 "$n" large network direct strip_mine "$1 fragments"
}

# info_says HOOKS TEXT [MPIRUN OPTION]...
info_says() {
    launch 2 -x "UCX_MEM_CUDA_HOOK_MODE=$1" "${@:3}" tools/coll-gpu-info --device 0
    expect_line "^UCX +in use, $2$"
}

launch 1 --mca pml_ucx_verbose 1 tests/mpi/host-only --stock
expect_line "UCX version 1\."
minor=$(sed -n 's/.*UCX version 1\.\([0-9]*\).*/\1/p' "$log")

if ((minor < 19)); then
    fragments_are pinned bistro
    info_says bistro "with CUDA support that needs a context on every thread"
    expect_line "^advice .* use UCX 1.19 or later"
else
    fragments_are pinned reloc
    info_says reloc "with CUDA hooks that miss the component's memory"
    expect_line "^advice .* UCX_MEM_CUDA_HOOK_MODE=bistro"
    info_says bistro "with CUDA support" --mca coll_gpu_network_memory host
    simulated || fragments_are device bistro

    # Between Open MPI's own nodes there is only TCP.
    if unshare --uts true; then
        use_transport ucx --nodes nodea:1,nodeb:1
        ! simulated || transport+=(-x "LD_PRELOAD=$PWD/tests/interop/.libs/cuda-ucx.so")
        fragments_are pinned bistro
    fi
fi
