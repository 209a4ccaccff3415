#!/usr/bin/env bash
# The conjugate-gradient example's stream-ordered modes give the plain mode's answer.
# shellcheck source=tests/examples/common.sh
. "$(dirname "$0")/common.sh"

# There a kernel adds up in one order, and MPS is a setting.
use_simulator
cg=(examples/cg --size 10)
expect_right 3 "${cg[@]}"
answer=$(grep unknowns "$log")
iterations=$(sed -n 's/^cg: .* \([0-9]*\) iterations.*/\1/p' "$log")

# expect_same CALLS [MPIRUN OPTION]... PROGRAM [ARGUMENT]...
expect_same() {
    launch 3 "${@:2}"
    expect_line "; calls are $1$"
    expect_line "^cg: right on 3 ranks in [0-9.]+ s$"
    grep -qF "$answer" "$log" || fail "the plain mode gave: $answer"
}

# expect_calls ITERATIONS PATH: the report has so many iterations' calls, and those that connect.
expect_calls() {
    expect_row 1 allreduce $((2 * $1 + 1)) "$n" ".*" "$2" ".*"
    expect_row 1 neighbor_alltoallv $(($1 + 1)) "$n" ".*" "$2" ".*"
}

report=(--mca coll_gpu_report 1)
expect_same enqueued -x CUDA_SIM_MPS=1 "${report[@]}" "${cg[@]}" --mode stream
expect_calls "$iterations" enqueued
expect_same "in a graph" -x CUDA_SIM_MPS=1 "${report[@]}" "${cg[@]}" --mode graph
expect_calls 10 enqueued
expect_same synchronous "${report[@]}" "${cg[@]}" --mode graph
expect_calls "$iterations" zero-copy

selection=(--mca coll ^gpu)
expect_same "in a graph" "${cg[@]}" --mode graph --nccl "$PWD/tests/bench/.libs/nccl.so"
