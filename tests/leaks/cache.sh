#!/usr/bin/env bash
# coll_gpu_ipc_cache: a budget, and none. The program's own mappings survive both.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/../common.sh"

use_banks
launch 3 --mca coll_gpu_ipc_cache 32m tests/leaks/leaks own-mapping budget
launch 3 --mca coll_gpu_ipc_cache 0 tests/leaks/leaks no-cache own-mapping
