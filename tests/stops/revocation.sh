#!/usr/bin/env bash
# A communicator is revoked at each step of a call.
# shellcheck source=tests/stops/scheduled.sh
. "$(dirname "$0")/scheduled.sh"

[ "$major" -ge 5 ] || skip "revocation needs Open MPI 5.0"

ulfm=(--with-ft ulfm "${stops[@]}" revoke)
launch 3 "${ulfm[@]}" small device-banks pulled sent user-op mixed concurrent
launch 3 "${two_nodes[@]}" "${ulfm[@]}" two-nodes
