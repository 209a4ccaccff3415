#!/usr/bin/env bash
# The benchmark and the limit on the simulated driver. Run from the build tree.
# shellcheck source=tests/bench/common.sh
. "$(dirname "$0")/common.sh"

# Stock Open MPI vouches for the expected results, which the limit is then held to.
expect 0 "${mpi[@]}" --mca coll ^gpu tools/coll-gpu-bench "${quick[@]}" \
    -m host -c all -s 24,6KiB -f all -y all
lines $((21 * 2 * 3 + 2 + 3 + (2 + 6 + 4) * 2 * 3)) ',ok,-,'

expect 0 tools/coll-gpu-limit "${quick[@]}" -n 5 -c all -s 20,4k
lines $((17 * 2 + 1)) ',ok,-,'

# Padded rows of 128 and 100 bytes, of one float, and a block of one row.
layouts=(tools/coll-gpu-bench "${quick[@]}" -c alltoallw --vary coalesce)
expect 0 "${mpi[@]}" --mca coll gpu "${layouts[@]}" -y padded -s 256,128k,1000,148,4
lines $((5 * 3)) ',padded,.*,ok,'

# Of all layouts only that one launches a merging kernel, and only with coalescing on. A short
# blocking call may be served by an early kernel instead.
twins=$PWD/tests/bench/.libs/idle_merge.so:$PWD/tests/twin/.libs/kernels.so:$CUDA_SIM_KERNELS
expect 1 "${mpi[@]}" --mca coll gpu -x "CUDA_SIM_KERNELS=$twins" "${layouts[@]}" \
    -y contiguous,subarray,strided,padded -s 256,128k -f nonblocking
lines 2 ',padded,.*,WRONG,coalesce=1,'
lines 2 ',padded,.*,ok,coalesce=0,'
lines $((3 * 2)) ',ok,coalesce=1,'

# An arena that is larger than the cache goes through the bank.
expect 0 "${mpi[@]}" --mca coll gpu --mca coll_gpu_ipc_cache 16m --mca coll_gpu_report 1 \
    tools/coll-gpu-bench "${quick[@]}" -c allgather -s 4k --arena 32m
lines 3 'allgather .* banked .* large allocation$'

expect 0 "${mpi[@]}" --mca coll gpu tools/coll-gpu-bench "${quick[@]}" \
    -m all -l after-barrier,back-to-back,after-kernel,late -c MPI_Allreduce,alltoallw -s "0.5 K"
lines $((8 * 4 * 2)) ',3,512,.*,ok,-,'
lines $((8 * 2)) ',late,'
lines 0 ',3,512,0\.0*,' # some rank is the late one in every sample

# A persistent call cannot change its buffers. The first call is timed once.
expect 0 "${mpi[@]}" --mca coll gpu tools/coll-gpu-bench "${quick[@]}" --first-call \
    -l rotating-buffers,fresh-buffers -f blocking,persistent -c allreduce,reduce_local -s 512
lines 4 '-buffers,.*,ok,-,'
lines 1 '^allreduce,.*,first-call,1,ok,-,'

# All buffers of the rotation are checked, and so is a late call on fresh ones.
expect 1 "${mpi[@]}" --mca coll ^gpu tests/bench/faulty-bench "${quick[@]}" \
    -m host -c allgather -s 64 -l after-kernel,rotating-buffers
lines 1 'after-kernel,.*,ok,-,'
lines 1 'rotating-buffers,.*,WRONG,-,'
expect 1 "${mpi[@]}" --mca coll ^gpu tests/bench/faulty-bench "${quick[@]}" \
    -m host -c alltoall -s 64 -l fresh-buffers,late
lines 2 '(fresh-buffers|late),.*,WRONG,-,'

expect 2 "${mpi[@]}" --mca coll ^gpu tools/coll-gpu-bench --vary all
grep -q 'coll/gpu is not active' <<<"$output" || fail "--vary ran without the component"

# Pinned memory is checked by the kernel, and host memory by the CPU.
expect 1 "${mpi[@]}" --mca coll ^gpu tests/bench/faulty-bench "${quick[@]}" \
    -m pinned,host -c exscan,scan,bcast,alltoall,scatter -s 64
lines 8 '^(exscan|scan|bcast|alltoall),.*,WRONG,-,'
lines 2 '^scatter,.*,ok,-,'
lines 4 "exscan of 64 bytes: float 15 of rank 1's receive buffer is wrong"
lines 4 "bcast of 64 bytes: float 16 of rank 2's receive buffer is outside the result"

while IFS='|' read -r arguments message; do
    read -ra words <<<"$arguments"
    expect 2 tools/coll-gpu-limit "${words[@]}"
    lines 1 "$message"
done <<'END'
-s 4x|"4x" is not a size
-s -4|"-4" is not a size
-s 16,|"" is not a size
-s 6|not a whole number of 4-byte floats
-s 8g|more floats than an MPI count holds
-c alreduce|"alreduce" is not one of allreduce, bcast
-t soon|"soon" is not a time
-n 17|at most 16
-d 99|the last GPU is
-m pool|the limit has no
-c neighbor_alltoall|only coll-gpu-bench has
16k|"16k" is not an option
END
