#!/usr/bin/env bash
# MPI Sessions: no MPI_COMM_WORLD, and three lives of the component, each with its own report.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/common.sh"

# With it, Open MPI 5.0.11 crashes in the second session, even without the component.
forgo_cuda_support

[ "$major" -ge 5 ] || skip "MPI Sessions need Open MPI 5.0 or later"
use_transport ob1 # 5.0 has no sessions over UCX

expect_three_lives() {
    local row
    for row in "iallreduce +1 +4000 +small +"{zero-copy,banked} "bcast +1 +$n +small_known +zero-copy"; do
        [ "$(grep -cE "^\[coll/gpu 2\] $row " "$log")" = 3 ] || fail "not three rows match: $row"
    done
}

launch 3 --mca coll_gpu_report 1 tests/mpi/sessions
expect_three_lives

# Open MPI 6.0 cannot join two nodes over loopback.
if [ "$major" = 5 ] && unshare --uts true; then
    use_transport ob1 --nodes nodea:2,nodeb:1
    launch 3 --mca coll_gpu_report 1 tests/mpi/sessions --last-leaves
    expect_row 1 iallreduce 1 4000 small zero-copy direct strip_mine -
    use_transport ob1
fi

selection=()
launch 3 --mca coll_gpu_report 1 tests/mpi/sessions
expect_three_lives

echo "== Rank 2 lacks the component in every life"
launch 1 --mca coll_gpu_report 1 tests/mpi/sessions : -n 1 tests/mpi/sessions \
    : -n 1 env OMPI_MCA_coll=^gpu tests/mpi/sessions --host
for memory in "" "$pool"; do
    [ "$(grep -cE "^\[coll/gpu 0\] iallreduce +1 .* staged .* not on every rank$memory\$" "$log")" = 3 ] ||
        fail "not three lives have staged their calls"
done
