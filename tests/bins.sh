#!/usr/bin/env bash
# Where the small bin ends by default: on one GPU, on several, and across nodes.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/common.sh"

any='[a-z_-]+'
crossing=(bcast gather{,v} scatter{,v} allgather{,v} alltoall{,v,w} reduce allreduce reduce_scatter{,_block})

# Each call is made at its boundary, and just past it. The program checks the paths.
boundaries() {
    launch 4 --mca coll_gpu_report 1 "$@" tests/mpi/directed bin-boundaries
}

# on_one_node BYTES: that all the blocks of a small call have together.
on_one_node() {
    for collective in "${crossing[@]}" scan exscan; do
        expect_row 0 "$collective" 1 "$n" "small(_known)?" zero-copy direct strip_mine -
        expect_row 0 "$collective" 1 "$n" "large(_known)?" zero-copy direct strip_mine -
    done
    expect_row 0 allreduce 1 $(($1 / 4)) small zero-copy direct strip_mine -
    expect_row 0 alltoall 1 $(($1 / 4)) small zero-copy direct strip_mine -
    expect_row 0 iallreduce 1 8 large_extra_topo staged - - "user op"
    expect_row 0 ibcast 1 262144 stock "staged|stock" - - "host buffer"
    expect_row 0 ibcast 1 262148 large_known banked "$any" "$any" ".* \(pinned memory\)"
}

boundaries
on_one_node $((1024 * 1024))
boundaries --mca coll_gpu_topology 0:0,0:1
on_one_node $((256 * 1024))

boundaries --mca coll_gpu_topology 0,1,2,3
for collective in "${crossing[@]}"; do
    expect_row 0 "$collective" 1 "$n" stock "staged|stock" - - "several nodes"
    expect_row 0 "$collective" 1 "$n" "large(_known)?" network "$any" "$any" ".* fragments"
done
expect_row 0 allreduce 1 65536 stock staged - - "several nodes"
expect_row 0 alltoall 1 262144 stock "staged|stock" - - "several nodes"
