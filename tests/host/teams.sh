#!/usr/bin/env bash
# A host call sets no communicator up: it waits for nobody and takes no segment. Device calls still
# find their way, and their segments do not grow with the communicators or the requests.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/../common.sh"

launch 3 tests/host/teams host-segments first-bcast first-ibcast request-free device-segments \
    persistent-segments root-moves-on reused-ids idup
