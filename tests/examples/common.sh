# shellcheck shell=bash
# What the tests of the examples share.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/../common.sh"

export CUDA_SIM_KERNELS=$PWD/tests/examples/.libs/kernels.so

# expect_right RANKS PROGRAM [ARGUMENT]...
expect_right() {
    launch "$1" --mca coll_gpu_report 1 "${@:2}"
    expect_line ": right on $1 ranks in [0-9.]+ s, [0-9.]+ s of it in collectives$"
    reject_line " staged | stock +stock "
}

# expect_exit STATUS RANKS [MPIRUN OPTION]... PROGRAM [ARGUMENT]...
expect_exit() {
    local status=0
    launch "${@:2}" || status=$?
    [ "$status" -eq "$1" ] || fail "the exit status is $status, not $1"
}

# expect_wrong RANKS PROGRAM [ARGUMENT]...: under the faults of faults.c.
expect_wrong() {
    expect_exit 1 "$1" -x "LD_PRELOAD=$PWD/tests/examples/.libs/faults.so" "${@:2}"
    expect_line ": WRONG on $1 ranks"
}
