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
    local kinds=$1 rank
    for ((rank = 0; rank < ${#kinds}; rank++)); do
        case ${kinds:rank:1} in
        m) echo "export OMPI_MCA_coll=^gpu" ;;
        o) echo "export OMPI_MCA_coll_gpu_priority=-1" ;;
        p) echo "export OMPI_MCA_coll_gpu_priority=20" ;;
        d) echo "export LD_PRELOAD='$PWD/tests/interop/.libs/old-driver.so' COLL_GPU_TEST_DRIVER=none" ;;
        esac >"$scratch/env-$rank"
    done
    # One command for all ranks, since --host holds only for the first of several.
    # shellcheck disable=SC2016 # for the rank's shell to expand
    launch ${#kinds} --mca coll_gpu_report 1 sh -c '. "$0/env-$OMPI_COMM_WORLD_RANK" && exec "$@"' \
        "$scratch" tests/host/mixed "${kinds//[^g]/-}" "${@:2}" | sed '/^\[coll.gpu/d'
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
