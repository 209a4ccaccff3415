#!/usr/bin/env bash
# A staged call leaves alone what it does not receive.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/../common.sh"

launch 3 tests/buffers/buffers long-receives absent-neighbors
launch 3 --mca coll_gpu_topology 0,0,1 tests/buffers/buffers --nodes absent-neighbors
