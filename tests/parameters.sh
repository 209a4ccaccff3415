#!/usr/bin/env bash
# ompi_info explains every parameter, and a bad value stops MPI_Init with the parameter's name.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/common.sh"

env -u OMPI_MCA_coll_gpu_new_buffer_max timeout "$seconds" "${run[@]}" "${OMPI_INFO:-ompi_info}" \
    --param coll gpu --level 9 --parsable >"$log"
for name in priority report copy_strategy grid_mapping coalesce bank_size host_bank_size slots \
    exclude new_buffer_max protocol \
    fragment_size network_memory topology reproducible \
    {bcast,gather{,v},scatter{,v},allgather{,v},alltoall{,v,w}}_{small_max,algorithm} \
    {reduce,allreduce,reduce_scatter{,_block},scan,exscan}_{small_max,algorithm}; do
    expect_line "^mca:coll:gpu:param:coll_gpu_$name:value:"
done
while read -r name; do
    expect_line "^mca:coll:gpu:param:$name:help:.{20}"
done < <(sed -n 's/^mca:coll:gpu:param:\([a-z_]*\):value:.*/\1/p' "$log")

# docs/manual/parameters.md has a row for each, with its default, and for no other.
manual=$tests/../docs/manual/parameters.md
in_code=$(sed -n 's/^mca:coll:gpu:param:coll_gpu_\([a-z_]*\):value:\(.*\)/\1 \2/p' "$log" |
    sed -E 's/^[a-z_]+_(algorithm|small_max) /COLLECTIVE_\1 /; s/ $/ none/' | sort -u)
in_manual=$(sed -n 's/^| .coll_gpu_\([A-Za-z_]*\). | \([^|]*\) |.*/\1 \2/p' "$manual" | tr -d '`' |
    sed -E 's/^([A-Za-z_]+) (.*); ([^ ]+) for .*/\1 \2\n\1 \3/' | sort -u)
diff <(echo "$in_code") <(echo "$in_manual") || fail "docs/manual/parameters.md is not the code's"

refuses() {
    launch_failing 1 --mca "coll_gpu_$1" "$2" tests/mpi/host-only
    expect_line "coll_gpu_$1"
    reject_line "Segmentation fault|^FAILED"
}

refuses copy_strategy fastest
expect_line "one of direct, engine, dummy, .*, split_medium_unit_coalesced_once"
refuses grid_mapping rake,rake,rake
expect_line "one of strip_mine, rake, dynamic"
refuses scatter_algorithm large_unknown
expect_line "one of auto, small_known, small_unknown, small_sequential, large;"
refuses coalesce sometimes
refuses allreduce_small_max 64q
refuses bcast_small_max -1
refuses bank_size lots
refuses bank_size 0
refuses host_bank_size 2g
refuses priority high
refuses priority 101
if OMPI_MCA_coll_gpu_coalesce='"1"' launch 1 tests/mpi/host-only; then
    fail "a value in quotes was accepted"
fi
expect_line "without quotes"
refuses slots 0
refuses slots few
refuses report maybe
refuses ipc_cache plenty
refuses timeout 5days
refuses fragment_size 4095
refuses network_memory pinned
expect_line "auto, device or host"
refuses protocol together
expect_line "auto, direct or concurrent"
refuses reproducible mostly
for list in nodea 0,,1 0:1:2 0:-1; do
    refuses topology "$list"
done

# Ranks that were started with different values learn of it in their first call on device buffers.
launch_failing 2 examples/allreduce : -n 1 env OMPI_MCA_coll_gpu_gather_small_max=1k examples/allreduce
expect_line "rank 2 of MPI_COMM_WORLD: coll_gpu_gather_small_max differs from rank 0's"
expect_err_arg
launch_failing 1 examples/allreduce : -n 1 env OMPI_MCA_coll_gpu_exclude=tuned examples/allreduce
expect_line "coll_gpu_exclude differs from rank 0's"
launch 2 tests/mpi/host-only : -n 1 env OMPI_MCA_coll_gpu_gather_small_max=1k tests/mpi/host-only
reject_line "coll.gpu"

# A bad value must not go unnoticed just because the component was not asked for by name.
selection=()
refuses copy_strategy fastest

selection=(--mca coll gpu)
launch 2 --mca coll_gpu_exclude $'Tuned\r' --mca coll_base_verbose 10 tests/mpi/host-only >/dev/null
expect_line "component available: basic"
reject_line "component available: tuned"
