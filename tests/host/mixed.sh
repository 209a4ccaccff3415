#!/usr/bin/env bash
# A job in which the component serves only some ranks simply runs. Device buffers are staged in the
# communicators that have one of the others.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/../common.sh"

calls=(short-calls long-calls new-communicators)

# mixed RANKS TEST...
# RANKS has a letter for each. g is served; the component of m is missing, that of o is off, that of
# p has too low a priority, and that of d finds no driver.
mixed() {
    local kinds=$1 words=() i
    for ((i = 0; i < ${#kinds}; i++)); do
        ((i == 0)) || words+=(: -n 1)
        # shellcheck disable=SC2016 # for the rank's shell to expand
        words+=(sh -c 'exec env "$@" 2>"$0"' "$scratch/rank-$i")
        case ${kinds:i:1} in
        m) words+=("OMPI_MCA_coll=^gpu") ;;
        o) words+=(OMPI_MCA_coll_gpu_priority=-1) ;;
        p) words+=(OMPI_MCA_coll_gpu_priority=20) ;;
        d) words+=("LD_PRELOAD=$PWD/tests/interop/.libs/old-driver.so" COLL_GPU_TEST_DRIVER=none) ;;
        esac
        words+=(OMPI_MCA_coll_gpu_report=1 tests/host/mixed "${kinds//[^g]/-}" "${@:2}")
    done
    local status=0
    launch 1 "${words[@]}" || status=$?
    cat "$scratch"/rank-* | tee -a "$log" | sed '/^\[coll.gpu/d'
    rm "$scratch"/rank-*
    [ "$status" = 0 ] || fail "the exit status is $status"
    reject_line "coll/gpu:"
}

# staged RANK REASON
staged() {
    expect_row "$1" allreduce "$n" "$n" stock staged - - "$2"
    expect_row "$1" iallreduce "$n" "$n" stock staged - - "$2"
    expect_row "$1" allreduce_init "$n" "$n" stock staged - - "$2"
}

echo "== On one node"
mixed mgg "${calls[@]}" served-ranks-alone
staged 1 "not on every rank"
mixed ggo "${calls[@]}" served-ranks-alone
staged 0 "not on every rank"
mixed gpg "${calls[@]}" served-ranks-alone
staged 2 "not on every rank"
mixed gdg "${calls[@]}" served-ranks-alone
staged 0 "host buffer"
mixed dgm "${calls[@]}"
OMPI_MCA_coll_gpu_reproducible=1 mixed ggm real-sums

echo "== A spawned child; Open MPI reaches another job only over TCP"
transport=(--mca pml ob1 --mca btl "self,tcp" --mca btl_tcp_if_include lo)
mixed gg spawn
staged 1 "not on every rank"

# Open MPI 6.0 cannot join two nodes over loopback.
if [ "$major" -ge 6 ] || ! unshare --uts true; then
    echo "Jobs on two nodes are not tested."
    exit
fi
echo "== On two nodes"
use_transport "${COLL_GPU_TEST_TRANSPORT:-ob1}" --nodes nodea:2,nodeb:2
mixed mggg "${calls[@]}"
staged 3 "not on every rank"
mixed gggo "${calls[@]}"
staged 0 "not on every rank"
mixed gggd long-calls new-communicators
staged 0 "no driver"
use_transport "${COLL_GPU_TEST_TRANSPORT:-ob1}" --nodes nodea:2,nodeb:1
mixed ggm long-calls new-communicators served-ranks-alone
staged 1 "not on every rank"
