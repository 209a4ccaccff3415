# shellcheck shell=bash
# What the tests in this folder share: the parameters under which each route of route.c is taken.
# shellcheck source=tests/common.sh
. "$(dirname "${BASH_SOURCE[0]}")/../common.sh"

# The concurrent routes choose their protocol themselves. Their kernels soon give up on a victim.
use_banks
export CUDA_SIM_PATIENCE_US=2000
export OMPI_MCA_coll_gpu_bank_size=8k OMPI_MCA_coll_gpu_host_bank_size=16k \
    OMPI_MCA_coll_gpu_fragment_size=4k OMPI_MCA_coll_gpu_bcast_algorithm=unknown
for collective in allreduce alltoall bcast gather reduce; do
    export "OMPI_MCA_coll_gpu_${collective}_small_max=4k"
done

two_gpus=(--mca coll_gpu_topology "0:0,0:1,0:0")
two_nodes=(--mca coll_gpu_topology "0,1,0")

# on_every_route [MPIRUN OPTION]... PROGRAM [ARGUMENT]...
# One job for each group of routes, whose name becomes the last argument.
on_every_route() {
    launch 3 "$@" one-gpu
    launch 3 "${two_gpus[@]}" "$@" two-gpus
    launch 3 "${two_nodes[@]}" "$@" two-nodes
}

# sweep_every_route once|sticky cold|warm
# A sweep mostly waits, for peers and for the watchdog, so the forms run side by side.
# $log gets the output of all. The component's thousands of messages are not shown.
sweep_every_route() {
    local form sweeper sweepers=() status=0
    local seconds=$((3 * seconds)) # for thousands of cases, each of which has its own limit
    for form in blocking nonblocking persistent; do
        mkdir "$scratch/$form"
        TMPDIR=$scratch/$form log=/dev/null \
            on_every_route tests/faults/sweep "$@" $form >"$scratch/$form/output" &
        sweepers+=($!)
    done
    for sweeper in "${sweepers[@]}"; do
        wait "$sweeper" || status=$?
    done
    cat "$scratch"/*/output >"$log"
    grep -v 'coll/gpu: rank ' "$log"
    return "$status"
}
