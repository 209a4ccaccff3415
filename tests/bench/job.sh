#!/usr/bin/env bash
# The benchmark's job loop, its kinds of call, its lists of points and NCCL, on the simulated driver.
# shellcheck source=tests/bench/common.sh
. "$(dirname "$0")/common.sh"
points=$(mktemp)
stock=(--mca coll ^gpu)
job=("${quick[@]}" -l job)

# Stock Open MPI vouches for the expected results.
everything=(tools/coll-gpu-bench "${job[@]}" -m host -c all -y all --communicators all --ops all)
expect 0 "${launch[@]}" -n 4 "${stock[@]}" "${everything[@]}" -s 200 --types all
lines $(((22 + 12 + 7) * 4 + 1)) ',ok,-,world,'
lines $(((14 + 5 + 4) * 4 + 1)) ',ok,-,inter,'
lines $(((7 + 4) * 4)) ',user,'
# Halves of one and two ranks, and a ring of two.
expect 0 "${mpi[@]}" "${stock[@]}" "${everything[@]}" -s 72 -f nonblocking,persistent
lines $(((12 + 5 + 2 + 1) * 2)) ',ok,-,inter,'
expect 0 "${launch[@]}" -n 2 "${stock[@]}" "${everything[@]}" -s 72
lines $((5 + 4)) '^neighbor_.*,ok,'

# A list keeps its order, and may come back to a kind of memory.
cat >"$points" <<'END'
# Names in any order, or none.
allreduce 1000 job arena double
job mixed bcast 1001 int8

neighbor_alltoallw 4000 job irregular virtual persistent int32
alltoall 1004 job arena inter nonblocking # a comment
reduce 1000 job user managed
1000
END
expect 0 "${mpi[@]}" --mca coll gpu --mca coll_gpu_report 1 tools/coll-gpu-bench --csv --time 50ms \
    --points "$points"
order=$(grep ',ok,' <<<"$output" | cut -d, -f1,3,5-8,12- | paste -sd ' ')
[ "$order" = "allreduce,1000,blocking,arena,contiguous,job,world,sum,double \
bcast,1001,blocking,mixed,contiguous,job,world,sum,int8 \
neighbor_alltoallw,4000,persistent,virtual,irregular,job,world,sum,int32 \
alltoall,1004,nonblocking,arena,contiguous,job,inter,sum,float \
reduce,1000,blocking,managed,contiguous,job,world,user,float \
allreduce,1000,blocking,device,contiguous,after-barrier,world,sum,float" ] || fail "not the listed points"
lines 3 '\] allreduce .* banked .* large allocation$'
lines 1 'gpu 2\] bcast .* staged '
lines 3 '\] reduce .* staged .* user op \(managed memory\)$'
lines 3 '\] ialltoall .* intercommunicator$'

# Stale offsets, swapped neighbors and a write before the result are caught, in slow points and quick.
for time in 1us 50ms; do
    expect 1 "${mpi[@]}" "${stock[@]}" tests/bench/faulty-bench --csv --time "$time" -l job -m pinned \
        -c gather,neighbor_allgatherv,neighbor_alltoall,neighbor_allgather -s 100 --types int8
    lines 3 '^(gather|neighbor_allgatherv|neighbor_alltoall),.*,WRONG,'
    lines 1 '^neighbor_allgather,.*,ok,'
    grep -q 'neighbor_alltoall of 100 bytes: int8 .* is outside' <<<"$output" || fail "no underrun"
done
awk '$1 == "offsets" && $2 % 256 + $3 % 256 == 0 { found = 1 } END { exit !found }' <<<"$output" ||
    fail "no turn was aligned"

# A slow point takes three calls, at offsets that follow from the seed.
offsets() {
    expect 1 "${mpi[@]}" "${stock[@]}" tests/bench/faulty-bench "${job[@]}" -m pinned \
        -c neighbor_alltoall -s 100 --seed "$1" >&2
    lines 1 ',job,3,WRONG,' >&2
    grep '^offsets' <<<"$output" | uniq
}
first=$(offsets 5)
[ "$(wc -l <<<"$first")" = 3 ] || fail "the offsets do not change: $first"
[ "$first" = "$(offsets 5)" ] || fail "one seed gave two sequences"
[ "$first" != "$(offsets 6)" ] || fail "two seeds gave one sequence"

nccl=(tools/coll-gpu-bench "${job[@]}" --nccl "$PWD/tests/bench/.libs/nccl.so")
expect 0 "${mpi[@]}" "${stock[@]}" "${nccl[@]}" -s 200 -y contiguous,uneven,halo --types all \
    -c "allreduce,bcast,reduce,reduce_scatter,reduce_scatter_block,$(
        echo {gather,scatter,{neighbor_,}{allgather,alltoall}}{,v} {neighbor_,}alltoallw | tr ' ' ,
    )"
lines 1 '^# .*; NCCL 2.9.7$'
lines $(((19 + 3) * 4)) ',ok,-,'

while IFS='|' read -r line arguments message; do
    read -ra words <<<"$arguments"
    echo "$line" >"$points"
    OMPI_MCA_coll=^gpu OMPI_MCA_pml=ob1 OMPI_MCA_btl=self \
        expect 2 tools/coll-gpu-bench --points "$points" "${words[@]}"
    lines 1 "$message"
done <<'END'
bcast 4 flaot||:1: "flaot" is not a size
bcast||:1: the point has no size
bcast 4 user||:1: only reductions have an op
bcast 4 inter||:1: an intercommunicator needs two ranks
bcast 12 double||not a whole number of 8-byte doubles
# nothing||lists no point
bcast 4|-c bcast|takes the place of
scan 4|--nccl libnccl.so.2|NCCL has no such scan
bcast 4|--nccl libm.so.6|the library has no nccl
END
