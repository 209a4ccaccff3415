#!/usr/bin/env bash
# ompi_info explains every parameter, and a bad value stops MPI_Init with the parameter's name.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/common.sh"

timeout "$seconds" "${run[@]}" "${OMPI_INFO:-ompi_info}" --param coll gpu --level 9 --parsable >"$log"
for name in priority report copy_strategy bank_size host_bank_size slots exclude \
    {bcast,gather{,v},scatter{,v},allgather{,v},alltoall{,v,w}}_small_max \
    {reduce,allreduce,reduce_scatter{,_block},scan,exscan}_small_max; do
    expect_line "^mca:coll:gpu:param:coll_gpu_$name:value:"
done
while read -r name; do
    expect_line "^mca:coll:gpu:param:$name:help:.{20}"
done < <(sed -n 's/^mca:coll:gpu:param:\([a-z_]*\):value:.*/\1/p' "$log")

refuses() {
    if launch 1 --mca "coll_gpu_$1" "$2" tests/mpi/host-only; then
        fail "coll_gpu_$1 accepted \"$2\""
    fi
    expect_line "coll_gpu_$1"
    reject_line "Segmentation fault|^FAILED"
}

refuses copy_strategy fastest
refuses allreduce_small_max 64q
refuses bcast_small_max -1
refuses bank_size lots
refuses bank_size 0
refuses host_bank_size 2g
refuses priority high
refuses slots 0
refuses slots few
refuses report maybe

# A bad value must not go unnoticed just because the component was not asked for by name.
selection=()
refuses copy_strategy fastest

selection=(--mca coll gpu)
launch 2 --mca coll_gpu_exclude tuned --mca coll_base_verbose 10 tests/mpi/host-only >/dev/null
expect_line "component available: basic"
reject_line "component available: tuned"
