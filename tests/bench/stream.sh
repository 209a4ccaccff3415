#!/usr/bin/env bash
# The benchmark's stream-ordered loops, on the simulated driver.
# shellcheck source=tests/bench/common.sh
. "$(dirname "$0")/common.sh"
stock=("${mpi[@]}" --mca coll ^gpu)
loops=("${quick[@]}" -l "stream,graph" -s 200)
calls=(-c "allreduce,bcast,reduce,reduce_scatter_block,gatherv,allgather,alltoall,neighbor_alltoall")

expect 0 "${stock[@]}" tools/coll-gpu-bench "${loops[@]}" "${calls[@]}" -m device,pool \
    --nccl "$PWD/tests/bench/.libs/nccl.so"
lines 16 ',stream,[0-9]+,ok,'
lines 16 ',graph,[0-9]+,ok,'

# For an MPI that knows no streams the benchmark waits, and has no graph.
expect 0 "${stock[@]}" tools/coll-gpu-bench "${loops[@]}" "${calls[@]}" -m managed,host -f all
lines 8 ',ok,'
lines 8 ',blocking,managed,contiguous,stream,'
lines 1 'the graph loop is left out'

# A call that is not in the graph is caught.
expect 1 "${stock[@]}" tests/bench/faulty-bench "${quick[@]}" -l graph -s 200 -m managed -c allreduce
lines 1 ',graph,[0-9]+,WRONG,'
