#!/usr/bin/env bash
# coll/han, below the component, declines a communicator in its first call: wholly with a rank to a
# node, and some collectives with uneven nodes. The calls end, and device buffers still come to us.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/../common.sh"

unshare --uts true || skip "a host name of its own (unshare --uts) is refused"
[[ $("${run[@]}" "${OMPI_INFO:-ompi_info}" --parsable) == *mca:coll:han:* ]] ||
    skip "this Open MPI has no coll/han"

# over_han RANKS HOSTS
over_han() {
    use_transport "${COLL_GPU_TEST_TRANSPORT:-ob1}" --nodes "$2"
    launch "$1" --mca coll_han_priority 35 --mca coll_base_verbose 9 \
        tests/interop/first-calls staged | grep -Ev 'base:|coll:han:|disqualifying'
    expect_line "selecting +han, priority +35, Enabled"
}

over_han 2 nodea:1,nodeb:1
over_han 3 nodea:2,nodeb:1
over_han 4 nodea:2,nodeb:2
