# shellcheck shell=bash
# What the MPI tests share. They run from the top of the build tree, and source this first.
set -euo pipefail

# shellcheck disable=SC2034 # for the scripts that source this
tests=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
if [ ! -x ./run ]; then
    echo "$0: run this from the top of the build tree" >&2
    exit 99
fi

# shellcheck source=tests/scratch.sh
. "$tests/scratch.sh"
log=$scratch/log
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1

# By name: given as a path, mpirun puts its own folders first in the ranks' PATH and library path.
PATH=$(./run printenv PATH)

seconds=${COLL_GPU_TEST_TIMEOUT:-150}
major=$(mpirun --version | sed -n 's/.* \([0-9]*\)\.[0-9]*\.[0-9].*/\1/p')

# The launcher's options, and the shared-memory BTL's name. From 5.0 on the launcher refuses to be
# bound to loopback: its daemons reach it by the machine's own address.
if [ "$major" -ge 5 ]; then
    launcher=(--prtemca odls_base_sigkill_timeout 0)
    shared_btl=sm
else
    launcher=(--mca oob_tcp_if_include lo --mca odls_base_sigkill_timeout 0)
    shared_btl=vader
fi

# use_transport ob1|ucx [--nodes HOST:SLOTS,...]
# The hosts are this machine under other names, and reach each other over TCP on loopback.
use_transport() {
    local hosts=${3-} tls=self,sm,tcp
    case $1 in
    ob1)
        transport=(--mca pml ob1 --mca btl "self,$shared_btl${hosts:+,tcp}")
        [ -z "$hosts" ] || transport+=(--mca btl_tcp_if_include lo)
        ;;
    ucx)
        # UCX would see that the hosts are one machine, and use shared memory or CUDA IPC.
        [ -z "$hosts" ] || tls=self,tcp
        transport=(--mca pml ucx --mca btl self --mca pml_ucx_tls any --mca pml_ucx_devices any)
        if simulated; then
            # UCX's CUDA modules need more of a driver than the simulator has.
            transport+=(-x "UCX_MODULES=^cuda")
        elif [[ $(ucx_info -d 2>&1) == *cuda_copy* ]]; then
            tls+=,cuda_copy
            transport+=(--mca opal_cuda_support 1)
        fi
        transport+=(-x "UCX_TLS=${UCX_TLS:-$tls}" -x UCX_NET_DEVICES=lo)
        ;;
    *) fail "COLL_GPU_TEST_TRANSPORT is \"$1\"; it should be ob1 or ucx" ;;
    esac
    if [ -z "$hosts" ]; then
        return
    elif [ "$major" -ge 5 ]; then
        transport+=(--prtemca plm ssh --prtemca plm_ssh_agent "$tests/node-agent"
            --prtemca plm_ssh_no_tree_spawn 1 --host "$hosts")
    else
        transport+=(--mca plm rsh --mca plm_rsh_agent "$tests/node-agent"
            --mca plm_rsh_no_tree_spawn 1 --mca if_base_do_not_resolve 1 --host "$hosts")
    fi
}

selection=(--mca coll gpu)

driver=$("$tests/../scripts/driver")
echo "$driver"
run=(./run)
if [[ $driver == *simulated* ]]; then
    run+=(--sim)
fi

simulated() {
    [ "${run[-1]}" = --sim ]
}

# For what only the simulator can show, such as a second GPU.
use_simulator() {
    run=(./run --sim)
    use_transport "${COLL_GPU_TEST_TRANSPORT:-ob1}"
    echo "This test always uses the simulated driver."
}

# For what must go through the banks even under MPS, or with a GPU for each rank.
use_banks() {
    export OMPI_MCA_coll_gpu_protocol=direct
}

# For the concurrent protocol on any device memory, even where the ranks take turns on a GPU.
use_channels() {
    export OMPI_MCA_coll_gpu_protocol=concurrent
}

# Whether this is a real GPU, and under MPS.
under_mps() {
    ! simulated && tests/find-gpu --mps
}

# Keeps a CUDA-aware Open MPI from starting CUDA itself.
forgo_cuda_support() {
    [[ ${transport[*]} != *opal_cuda_support* ]] || use_transport ob1
    export OMPI_MCA_opal_cuda_support=0
}

skip() {
    echo "SKIPPED: $*"
    exit 77
}

fail() {
    echo "FAILED: $*"
    exit 1
}

use_transport "${COLL_GPU_TEST_TRANSPORT:-ob1}"

# launch RANKS [MPIRUN OPTION]... PROGRAM [ARGUMENT]...
# Shows the job's output, and keeps it in $log.
launch() {
    echo "+ mpirun -n $1 ${selection[*]} ${*:2}"
    local words=("$@") program=1 status=0 ranks=$scratch/ranks
    rm -rf "$ranks"
    # mpirun would let the ranks' reports cut into each other's lines, so each goes to a file first.
    if [[ " $* " == *" coll_gpu_report 1 "* ]]; then
        while [[ ${words[program]} == -* ]]; do
            [[ ${words[program]} == --mca ]] && program=$((program + 1))
            program=$((program + 2))
        done
        mkdir "$ranks"
        # shellcheck disable=SC2016 # for the rank's shell to expand
        words=("${@:1:program}" sh -c 'exec "$@" 2>"$0/$OMPI_COMM_WORLD_RANK"' "$ranks" "${@:program+1}")
    fi
    timeout --kill-after 10 "$seconds" "${run[@]}" mpirun --oversubscribe \
        --bind-to none --mca mpi_yield_when_idle 1 "${launcher[@]}" "${transport[@]}" \
        "${selection[@]}" -n "${words[@]}" </dev/null 2>&1 | tee "$log" || status=$?
    [ ! -d "$ranks" ] || find "$ranks" -type f -exec cat {} + | tee -a "$log"
    return $status
}

# As launch, for a job that must end by itself, in failure. The status cannot tell that from a hang:
# a rank that is killed gives the same one as the timeout may, and so does a program's own alarm.
launch_failing() {
    local deadline=$((SECONDS + seconds))
    exit_status=0
    launch "$@" || exit_status=$?
    ((exit_status != 0)) || fail "the job has succeeded"
    ((SECONDS < deadline)) || fail "the job has hung"
    reject_line "FAILED: no progress"
}

# A job that MPI_ERRORS_ARE_FATAL ends has the error as its status. Open MPI may lose its message.
expect_err_arg() {
    ((exit_status == 13)) || fail "the job ended with $exit_status, not MPI_ERR_ARG"
}

expect_line() {
    grep -Eq -- "$1" "$log" || fail "no line matches: $1"
}

reject_line() {
    ! grep -E -- "$1" "$log" || fail "no line should match: $1"
}

# expect_row RANK COLLECTIVE CALLS BYTES ALGORITHM PATH STRATEGY MAPPING REASON
# Looks for a row of the report. Each field is a regular expression.
expect_row() {
    local pattern="^\[coll/gpu $1\]" field
    for field in "${@:2}"; do
        pattern+=" +($field)"
    done
    expect_line "$pattern *\$"
}

# shellcheck disable=SC2034 # for the scripts that source this
n='[0-9]+'
# shellcheck disable=SC2034 # the paths of a blocking call on memory that peers do not map
unmapped='banked|concurrent'
# shellcheck disable=SC2034 # what the report appends to a reason
pool=' \(pool memory\)'

# Every row of the report that is not zero-copy has a reason, and there is such a row.
expect_reasons() {
    awk '$1 == "[coll/gpu" && $4 ~ /^[0-9]+$/ && $5 ~ /^[0-9]+$/ && $7 != "zero-copy" {
            rows++
            if ($10 == "-" || $10 == "") { print; bare++ }
        }
        END { exit !rows || bare }' "$log" || fail "a row that is not zero-copy has no reason"
}

# Sets $small_bins to the options that send all but tiny calls to the large algorithms.
shrink_small_bins() {
    local collective
    small_bins=()
    for collective in bcast gather gatherv scatter scatterv allgather allgatherv alltoall \
        alltoallv alltoallw reduce allreduce reduce_scatter reduce_scatter_block scan exscan \
        neighbor_{allgather{,v},alltoall{,v,w}}; do
        small_bins+=(--mca "coll_gpu_${collective}_small_max" 256)
    done
}

# property RANKS FIRST CASES [MPIRUN OPTION]... [-- PROPERTY OPTION...]
# Each run of the suite takes its own stretch of the seed's cases.
property() {
    local options=()
    local -a command=(tests/mpi/property --first "$2" --cases "${COLL_GPU_TEST_CASES:-$3}")
    local ranks=$1
    shift 3
    while [ $# -gt 0 ] && [ "$1" != -- ]; do
        options+=("$1")
        shift
    done
    launch "$ranks" "${options[@]}" "${command[@]}" "${@:2}"
    expect_line "cases passed"
}

# expect_share WORDS PERCENT: at least so many of the last property run's cases were counted so.
# WORDS is a regular expression. A run of under 100 leaves too much to chance.
expect_share() {
    local cases count
    cases=$(sed -n 's/.* \([0-9]*\) cases passed:.*/\1/p' "$log")
    count=$(awk -F '[:,] ' -v tally="^[0-9]+ ($1)\$" \
        '/cases passed:/ { for (i = 1; i <= NF; i++) if ($i ~ tally) sum += $i } END { print sum }' "$log")
    ((cases < 100 || 100 * ${count:-0} >= $2 * cases)) ||
        fail "$1: only ${count:-0} of $cases cases, under $2%"
}
