#!/usr/bin/env bash
# scripts/compare: its arithmetic on known times, and whole runs on the simulated driver.
set -euo pipefail
export PYTHONDONTWRITEBYTECODE=1
compare=$(dirname "$0")/../../scripts/compare
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

has() {
    grep -qF -- "$1" "$work/summary" || {
        cat "$work"/*
        echo "FAIL: the summary lacks '$1'"
        exit 1
    }
}

cat >"$work/known.csv" <<'END'
# Some card, 1.0
limit,off,bcast,4,16,100
limit,off,gather,4,4096,100
limit,off,scatter,4,16,100
gpu,off,bcast,4,16,110
gpu,off,gather,4,4096,150
gpu,off,scatter,4,16,1,blocking,device,contiguous,after-barrier,9,PATH,main
ob1,off,bcast,4,16,220
ucx,off,bcast,4,16,900
ucx,off,gather,4,4096,1200
ucc,off,gather,4,4096,1,blocking,device,contiguous,after-barrier,9,WRONG,main
# failed: main ucc, MPS off: wrong results from gather
END
"$compare" --load "$work/known.csv" >"$work/summary"
has "met at 1 of 2 points; least margin -25.0% (gather 4 KiB); 1 points not judged"
has "MISS gather 4 KiB: 150.0 > 120.0 (limit 100.0)"
has "4.00× in the geometric mean of 2 points"
has "FAILED main ucc"
"$compare" --load "$work/known.csv" --markdown >"$work/summary"
has "| gather |  | **150.0** (100.0) |"

quick=(--sim --build . --ranks 2 --sizes 1k --time 1us --repeats 1 --output "$work/run.csv")
"$compare" "${quick[@]}" --suites all >"$work/summary" || has "a sound run"
for target in "six collectives" all-host "other collectives" nonblocking persistent subarray strided; do
    grep "^$target.*: met at" "$work/summary" || has "a verdict on $target"
done
has "Kernel, then allreduce 1 KiB"

# Without IPC the results are right, but staged: no time may pass for that of the fast path.
if CUDA_SIM_IPC=0 "$compare" "${quick[@]}" --stacks gpu --collectives bcast >"$work/summary"; then
    has "a failure"
fi
has "calls took the zero-copy path"
has "bcast was staged (no IPC)"
