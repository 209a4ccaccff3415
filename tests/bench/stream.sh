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

# scripts/compare holds each row to the report, which must show the enqueued path.
work=$(mktemp -d)
output=$(python3 -B "$(dirname "$0")/../../scripts/compare" --sim --build . --suites stream,gpus \
    --largest 2000 --time 1us --stall 60 -o "$work/run.csv" 2>&1) || fail "a run was not sound"
output=$(cat "$work/run.csv")
lines 60 '^gpu,on,.*,(stream|graph),[0-9]+,ok,stream,'
lines 12 '^gpu,off,[a-z_]+,2,.*,ok,gpus,'

expect 0 "${mpi[@]}" --mca coll gpu -x CUDA_SIM_MPS=1 --mca coll_gpu_report 1 tools/coll-gpu-bench \
    "${loops[@]}" -c allreduce,neighbor_alltoallw -y contiguous,subarray -m pool,virtual,arena
lines 18 ',ok,'
lines 0 '\] neighbor_alltoallw .* (zero-copy|concurrent|banked|staged) '

expect 0 "${mpi[@]}" --mca coll gpu tools/coll-gpu-bench "${loops[@]}" "${calls[@]}"
lines 8 ',stream,[0-9]+,ok,'
lines 1 'the graph loop is left out'
