#!/usr/bin/env bash
# A host call sets no communicator up: it waits for nobody and takes no segment. Device calls still
# find their way, and their segments do not grow with the communicators or the requests.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/../common.sh"

launch 3 tests/host/teams host-segments first-bcast first-ibcast request-free device-segments \
    persistent-segments root-moves-on reused-ids idup

# Host banks are for ranks on one GPU without MPS. Open MPI reaches another job only over TCP.
use_simulator
transport=(--mca pml ob1 --mca btl "self,tcp" --mca btl_tcp_if_include lo)
launch 3 tests/host/teams ended-children
