#!/usr/bin/env bash
# scripts/compare: its arithmetic on known times, and whole runs on the simulated driver.
set -euo pipefail
export PYTHONDONTWRITEBYTECODE=1
compare=$(dirname "$0")/../../scripts/compare
# shellcheck source=tests/scratch.sh
. "$(dirname "$0")/../scratch.sh"
work=$(mktemp -d)

fail() {
    cat "$work"/*
    echo "FAILED: $1"
    exit 1
}

has() {
    grep -qF -- "$1" "$work/summary" || fail "the summary lacks '$1'"
}

cat >"$work/known.csv" <<'END'
# Some card, 1.0
limit,off,bcast,4,16,100
limit,off,gather,4,4096,100
limit,off,scatter,4,16,100
gpu,off,bcast,4,16,105
gpu,off,gather,4,4096,150
gpu,off,scatter,4,16,1,blocking,device,contiguous,after-barrier,9,PATH,main
ob1,off,bcast,4,16,210
ucx,off,bcast,4,16,900
ucx,off,gather,4,4096,1200
ucc,off,gather,4,4096,1,blocking,device,contiguous,after-barrier,9,WRONG,main
gpu,off,bcast,4,16,60000,blocking,device,contiguous,first-call,1,ok,main
ucx,off,bcast,4,16,60000,blocking,device,contiguous,first-call,1,ok,main
gpu,on,bcast,4,16,103
ucc,on,bcast,4,16,100
gpu,on,barrier,4,0,10,blocking,device,contiguous,after-kernel,9,ok,loop
gpu,on,allreduce,4,16,26,blocking,device,contiguous,after-kernel,9,ok,loop
gpu,on,allreduce,4,16,111,blocking,device,contiguous,fresh-buffers,9,ok,loop
ucx,on,allreduce,4,16,100,blocking,device,contiguous,fresh-buffers,9,ok,loop
gpu,on,allreduce,4,16,99,blocking,device,contiguous,rotating-buffers,9,ok,loop
ucx,on,allreduce,4,16,100,blocking,device,contiguous,rotating-buffers,9,ok,loop
gpu,off,bcast,4,4096,5.9,blocking,host,contiguous,after-barrier,9,ok,host
stock,off,bcast,4,4096,5,blocking,host,contiguous,after-barrier,9,ok,host
gpu,off,bcast,4,8192,5.1,blocking,host,contiguous,after-barrier,9,ok,host
stock,off,bcast,4,8192,5,blocking,host,contiguous,after-barrier,9,ok,host
# failed: main ucc, MPS off: wrong results from gather
END
"$compare" --load "$work/known.csv" >"$work/summary"
has "met at 1 of 2 points; least margin -42.2% (gather 4 KiB); 1 points not judged"
has "MISS gather 4 KiB: 150.0 > 105.5 (limit 100.0)"
has "MISS bcast 16 B: 103.0 > 102.0 (best peer 100.0)"
has "MISS bcast, first call 16 B: 60,000 > 50,000"
has "MISS allreduce 16 B: 26.0 > 25.0 (bare barrier 10.0)"
has "MISS allreduce, fresh buffers 16 B: 111.0 > 110.0"
has "rotating buffers ≤ 1.1 × best peer, MPS on: met at 1 of 1 points; least margin +10.0%"
has "MISS bcast 4 KiB: 5.90 > 5.85 (stock 5.00)"
has "all-host ≤ 1.05 × stock + 0.6 µs, MPS off: met at 1 of 2 points"
has "4.00× in the geometric mean of 2 points"
has "FAILED main ucc"
"$compare" --load "$work/known.csv" --markdown >"$work/summary"
has "| gather |  | **150.0** (100.0) |"

# A row of the first release's format, which has fewer columns, loads as a sum of floats.
cat >"$work/released.csv" <<'END'
# Some card, 1.0
stack,mps,collective,ranks,bytes,microseconds,form,memory,layout,loop,calls,check,suite,setting
gpu,off,bcast,4,16,90,blocking,device,contiguous,after-barrier,9,ok,main,-
limit,off,bcast,4,16,100,blocking,device,contiguous,after-barrier,9,ok,main,-,world,sum,float
limit,off,bcast,4,16,1,blocking,device,contiguous,after-barrier,9,ok,main,-,world,sum,int8
END
"$compare" --load "$work/released.csv" >"$work/summary"
has "met at 1 of 1 points; least margin +14.7% (bcast 16 B)"

quick=(--sim --build . --ranks 2 --sizes 1k --time 1us --repeats 1 --output "$work/run.csv")
"$compare" "${quick[@]}" \
    --suites main,loop,host,others,forms,layouts,pool,ranks,policies,algorithms >"$work/summary" || fail "a run was not sound"
for target in "six collectives" "first call" all-host "other collectives" nonblocking persistent subarray strided; do
    grep "^$target.*: met at" "$work/summary" || fail "no verdict on $target"
done
has "Kernel, then allreduce 1 KiB"
has "Kernel, then allreduce, fresh buffers 1 KiB"
has "alltoall, 2 ranks: 1 KiB"

# A setting's time counts only if the report shows that calls ran under it.
has "alltoallv, uneven, grid_mapping=dynamic: 1 KiB"
has "alltoallv, copy_strategy=engine: 1 KiB"
has "allreduce, copy_strategy=split_medium_unit_coalesced_once: 1 KiB"
has "allreduce, coalesce=0: 1 KiB"
has "alltoallw, padded, coalesce=0: 1 KiB"
has "bcast, algorithm=large_sequential: 1 KiB"
grep -q '^gpu,off,allreduce,.*,UNUSED,policies,copy_strategy=engine,' "$work/run.csv" ||
    fail "the engine, which cannot reduce, is not marked as unused"

# Without IPC and host banks the results are right, but staged: no time may pass for that of the fast path.
if CUDA_SIM_IPC=0 OMPI_MCA_coll_gpu_host_bank_size=0 \
    "$compare" "${quick[@]}" --stacks gpu --collectives bcast >"$work/summary"; then
    fail "staged calls were taken for sound"
fi
has "calls took the zero-copy path"
has "bcast was staged (no IPC)"

# With the component off its report still says that no device buffer was seen, but lists no call.
# The second repeat has no report, and must not pass either.
if OMPI_MCA_coll_gpu_priority=-1 "$compare" "${quick[@]}" --suites host --repeats 2 >"$work/summary"; then
    fail "stock calls were taken for the component's"
fi
has "FAILED host gpu, MPS off: allreduce: 0 of"
grep -q '^gpu,.*,PATH,host,' "$work/run.csv" || fail "no row is marked"
! grep '^gpu,.*,ok,host,' "$work/run.csv" || fail "a row of the stock component passed for ours"
