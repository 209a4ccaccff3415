#!/usr/bin/env bash
# Stream-ordered communicators whose calls wait for the stream: on a GPU that the ranks take turns
# on, and across nodes.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/../common.sh"

! under_mps || use_simulator
stream=(tests/stream/stream --synchronous --seed "${COLL_GPU_TEST_SEED:-1}")
cases=${COLL_GPU_TEST_CASES:-100}
common=(property spellings two-streams mpix refused-capture)

launch 3 "${stream[@]}" --first 2000 --cases "$cases" "${common[@]}" derived-communicators \
    unordered-calls no-leaks bad-handles key-on-some-ranks
expect_line "and [1-9][0-9]* synchronous"
expect_line "allreduce: it cannot be captured into a graph"

unshare --uts true || skip "a host name of its own (unshare --uts) is refused"
use_transport ob1 --nodes nodea:2,nodeb:2
launch 4 "${stream[@]}" --first 3000 --cases "$((cases / 2))" "${common[@]}"
