# shellcheck shell=bash
# shellcheck disable=SC2034 # the tests use these
# What the tests of the tools share. They run from the build tree.
set -euo pipefail
# shellcheck source=tests/scratch.sh
. "$(dirname "${BASH_SOURCE[0]}")/../scratch.sh"
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export CUDA_SIM_KERNELS=$PWD/tests/bench/.libs/kernels.so
output=

# expect STATUS COMMAND...
expect() {
    local wanted=$1 status=0
    shift
    echo "\$ $*"
    output=$(timeout 200 ./run --sim "$@" 2>&1 </dev/null) || status=$?
    [ "$status" = "$wanted" ] || fail "exit status $status, not $wanted"
}

# lines COUNT PATTERN
lines() {
    local found
    found=$(grep -Ec -- "$2" <<<"$output" || true)
    [ "$found" = "$1" ] || fail "$found lines match '$2', not $1"
}

fail() {
    printf '%s\nFAIL: %s\n' "$output" "$1"
    exit 1
}

# As a variable, the launchers that lack this parameter ignore it.
export OMPI_MCA_oob_tcp_if_include=lo
launch=(mpirun --oversubscribe --bind-to none --mca pml ob1 --mca btl "self,vader")
mpi=("${launch[@]}" -n 3)
quick=(--csv --time 1us)
