#!/usr/bin/env bash
# scripts/compare's suites of drawn calls: on the simulated driver, and on pretend stacks.
set -euo pipefail
export PYTHONDONTWRITEBYTECODE=1
here=$(cd "$(dirname "$0")" && pwd)
compare=$here/../../scripts/compare
# shellcheck source=tests/scratch.sh
. "$(dirname "$0")/../scratch.sh"
work=$(mktemp -d)

fail() {
    tail -n 60 "$work"/summary "$work"/log
    echo "FAILED: $1"
    exit 1
}

# lines COUNT PATTERN [FILE]
lines() {
    local found
    found=$(grep -Ec -- "$2" "$work/${3:-summary}" || true)
    [ "$found" = "$1" ] || fail "$found lines of ${3:-summary} match '$2', not $1"
}

touch "$work/log"
simulated=(--sim --build . --largest 20000 --time 1us --stall 60 --remeasure 0 -o "$work/run.csv")
"$compare" "${simulated[@]}" --suites jobs,frameworks,halo,sample,growth --count 100 \
    >"$work/summary" || fail "a run was not sound"
lines 30 ',ok,jobs,' run.csv
lines 90 ',ok,frameworks,' run.csv
lines 1 '^halo ≤ 1.1 .* of 90 points'
for kind in mixed managed inter user int8 persistent; do
    awk "/,ok,sample,/ && /,$kind/ { found = 1 } END { exit !found }" "$work/run.csv" ||
        fail "the sample lacks $kind"
done
lines 1 '^growth: .* met at'

# A halo exchange that goes through the host must not pass for the fast path.
if CUDA_SIM_IPC=0 OMPI_MCA_coll_gpu_host_bank_size=0 "$compare" "${simulated[@]}" --suites halo \
    >"$work/summary"; then
    fail "staged calls were taken for sound"
fi
lines $((6 * 3 * 5)) '^gpu,off,neighbor_.*,PATH,halo,' run.csv

# From here on, a build for the peers' own Open MPI, in which nothing can be made.
mkdir -p "$work"/{build/tools,peers/bin,nccl/lib}
touch "$work"/{build/tools/coll-gpu-bench,nccl/lib/libnccl.so.2}
ln -s "$here/pretend-mpirun" "$work/peers/bin/mpirun"
printf '#!/bin/sh\nmpirun='"'%s'"'\nexec "$@"\n' "$work/peers/bin/mpirun" >"$work/build/run"
printf '#!/bin/sh\necho Some card, 1\n' |
    tee "$work/peers/bin/nvidia-smi" >"$work/peers/bin/nvidia-cuda-mps-control"
chmod +x "$work/build/run" "$work"/peers/bin/nvidia-*

# pretend STATUS OPTION... <RULES
pretend() {
    local status=0
    cat >"$work/rules"
    : >"$work/log"
    PRETEND=$work PATH=$work/peers/bin:$PATH OMPI_MCA_plm=isolated OMPI_MCA_coll_gpu_verbose=1 \
        "$compare" --build "$work/build" --peers "$work/peers" --nccl "$work/nccl" --mps on \
        -o "$work/run.csv" "${@:2}" >"$work/summary" || status=$?
    [ "$status" = "$1" ] || fail "exit status $status, not $1"
}

# The lead is over the best peer, be that NCCL. A peer that stops loses one point.
pretend 0 --suites jobs --collectives bcast,alltoall --stall 2 <<'END'
nccl|^bcast|200
nccl|^alltoall|900
ucx|^alltoall [0-9]{1,2} |hang
ucc|^bcast [0-9]{8} |crash
ucx||800
ucc||800
ob1||850
END
lines 1 'in suite jobs, MPS on: 4.00× in the geometric mean of 10 points'
lines 1 '^FAILED jobs ucx, MPS on: no row for 2 s, at alltoall [0-9]+ blocking device'
lines 1 '^FAILED jobs ucc, MPS on: exit status 139, at bcast'
lines 9 '^ucx,' run.csv
lines 9 '^ucc,' run.csv
lines 10 '^ob1,' run.csv
ucx=$(grep -m1 '^ucx' "$work/log" | grep -o -- '-n 4 .*cuda_ipc')
lines 1 "^gpu 10 $ucx --mca coll gpu .*OMPI_MCA_coll_gpu_verbose=1" log
lines 1 'OMPI_MCA_coll_gpu' log
lines 0 'OMPI_MCA_plm|peer-bench' log
lines 1 '^nccl 10 .*NCCL_MAX_CTAS=24' log

# Each loop has its own lead over NCCL, and its own misses.
pretend 0 --suites stream --remeasure 0 <<'END'
nccl|stream$|300
nccl|^bcast [0-9]{8} .*graph$|50
nccl|graph$|200
END
lines 1 '^Lead over NCCL on a stream, MPS on: 3.00× in the geometric mean of 30 points'
lines 1 '^Lead over NCCL in a graph, MPS on: 1.91× .* of 30 points, from 0.50× to 2.00×'
lines 1 'MISS'
lines 1 'MISS  2.00× bcast, graph .*; nccl: 50.0'

# Bus bandwidth: 100 µs for a call whose largest buffer is 64 MiB, on four ranks.
NCCL_DEBUG=WARN CUDA_VISIBLE_DEVICES=0,1 pretend 0 --suites cluster --mps off -n 4 \
    --mpirun='--host a:2,b:2' <<<'nccl|stream$|50'
lines 1 '^\| allreduce \| back-to-back \| 4 \| 64 MiB (\| 100.0 \(1,006.63\) ){4}\|$'
lines 3 '\| stream \| 4 \| 64 MiB \| 100.0 \(503.32\) \| - \| - \| 50.0 \(1,006.63\) \|$'
lines 2 '^\| (bcast|reduce) \| back-to-back \| 4 \| 64 MiB \| 100.0 \(671.09\) '
lines 4 ' --map-by ppr:2:node .* -x NCCL_DEBUG .*--host a:2,b:2 ' log
lines 0 'NCCL_MAX_CTAS|UCX_TLS|--device' log
pretend 2 --suites gpus --mps off </dev/null

# When our own job stops, the points before that are run again, for the report.
pretend 1 --suites jobs --collectives bcast --stacks gpu <<<'gpu|^bcast [0-9]{5} |crash'
lines 2 ',UNSEEN,' run.csv
lines 4 ',ok,' run.csv

# A miss that does not repeat is dropped. Those that do are listed, the worst first.
pretend 0 --suites sample --seed 3 <<'END'
gpu|^gather .* device |once 500
gpu|^bcast .* mixed |114
gpu|^scatter .* managed |300
gpu|^allgather .* pool |150
gpu|^alltoall |112
END
[ -e "$work/spent" ] || fail "no point was noisy"
lines 0 'MISS .* (gather|alltoall)[, ]'
misses=$(grep -E '^sample|MISS' "$work/summary" | awk '{ print $1 == "MISS" ? $2 $3 : $1 }' | uniq | xargs)
[ "$misses" = "sample 3.00×scatter, 1.14×bcast, sample 1.50×allgather," ] || fail "listed: $misses"
[ "$(grep -o ' of [0-9]* points' "$work/summary" | awk '{ n += $2 } END { print n }')" = 520 ] ||
    fail "not 520 points were judged"
lines 3 '^ucx ' log
lines 2 ' --time=5ms ' log
lines 4 ' --time=32ms ' log
lines 0 '^ucx,on,(all)?reduce,.*,(nonblocking|persistent),(device|pool|mixed),' run.csv
sample=$(head -n 50 "$work/run.csv")
pretend 0 --suites sample --seed 4 </dev/null
[ "$sample" != "$(head -n 50 "$work/run.csv")" ] || fail "the seed changes nothing"
lines 2 . log

pretend 0 --suites halo,growth --remeasure 1 <<'END'
gpu|^neighbor_alltoallw [0-9]{8} persistent device subarray|113
nccl|^neighbor_allgatherv [0-9]{2} |99
gpu|^allgather 4080 |112
gpu|^allgather 2032 |111.5
gpu|^bcast 4080 |111
END
lines 1 '^halo ≤ 1.1 × alltoallv or alltoallw \+ 2 µs, MPS on: met at 89 of 90'
lines 1 'MISS  1.13× neighbor_alltoallw, persistent, subarray .*; alltoallw, persistent, halo-subarray'
lines 3 'MISS  1.01× neighbor_allgatherv.*; nccl: 99.0'
lines 1 'MISS  1.12× allgather 4,080 B: 112.0; allgather 4,112 B: 100.0'
lines 6 MISS
"$compare" --load "$work/run.csv" --markdown >"$work/summary"
lines 1 '^\| allgather 4,080 B \| \*\*112.0\*\* \| 100.0 \| 1.12× \| allgather 4,112 B \|'

# One call that is too quick is listed once, and not for each smaller size.
pretend 0 --suites growth --collectives alltoall --memory device <<<'gpu|^alltoall 4112 |80'
lines 1 'MISS  1.25× alltoall .*; alltoall 4,112 B: 80.0'
lines 1 MISS
