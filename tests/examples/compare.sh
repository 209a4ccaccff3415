#!/usr/bin/env bash
# scripts/compare-applications on the simulated driver, beside peers that only pretend to run.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/../common.sh"

mkdir -p "$scratch/peers/bin"
ln -s "$(type -P true)" "$scratch/peers/bin/mpicc"
cat >"$scratch/peers/bin/mpirun" <<'END'
#!/bin/sh
case $* in
*coll_ucc_enable*) echo "cg: WRONG on 2 ranks in 1.0 s, 0.5 s of it in collectives" && exit 1 ;;
*"pml ucx"*)
    read -r whole part <"$0.times" && sed -i 1d "$0.times"
    echo "cg: right on 2 ranks in $whole s, $part s of it in collectives"
    ;;
*) exit 139 ;;
esac
END
chmod +x "$scratch/peers/bin/mpirun"

mkdir -p "$scratch/nccl/lib"
ln -s "$PWD/tests/bench/.libs/nccl.so" "$scratch/nccl/lib/libnccl.so.2"

compare() {
    python3 -B "$tests/../scripts/compare-applications" --sim --build . -n 2 --timeout "$seconds" \
        --cg='--size 2' -o "$scratch/times.csv" "$@" 2>&1 | tee "$log"
}

# UCX's five runs without MPS, and then its one with it. No one run has both medians.
printf '%s\n' "90 6" "7 1" "8 7" "2 2" "3 8" "7 1" >"$scratch/peers/bin/mpirun.times"

compare --peers "$scratch/peers" --stacks ucx,ucc,ob1,gpu --mps off
expect_line '^\| cg \| off (\| [0-9.]+ ){3}\| ucx \| 7.000 \| 6.000 \| [0-9.]+ \| [0-9.]+× \|$'
expect_line '^- cg on ob1, MPS off: exit status 139$'
expect_line '^- cg on ucc, MPS off: wrong answer$'
[ "$(grep -Ec '^cg,gpu,,2,off,ok(,[0-9.]+){3}$' "$scratch/times.csv")" = 5 ] ||
    fail "the CSV lacks our five runs"
[ "$(grep -c '^cg,ob1,' "$scratch/times.csv")" = 1 ] || fail "a job that failed ran again"

compare --peers "$scratch/peers" --nccl "$scratch/nccl" --mps on --runs 1
expect_line '^\| cg \| 7000.0 (\| [0-9.]+ ){5}(\| [0-9.]+× ){2}\|$'

! CUDA_SIM_IPC=0 compare --stacks gpu --mps off || fail "a run off the fast path passed"
expect_line '^- cg on gpu, MPS off: not on the zero-copy path$'
