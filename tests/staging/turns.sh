#!/usr/bin/env bash
# Short managed buffers and short uploads, where ranks take turns on a GPU and where they do not.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/../common.sh"

use_banks
launch 3 tests/staging/staging managed managed-table uploads
launch 5 tests/staging/staging managed-result

use_simulator
managed=' \(managed memory\)'
launch 3 --mca coll_gpu_report 1 --mca coll_gpu_strict 1 tests/staging/staging managed
for call in allreduce iallreduce allreduce_init; do
    expect_row 0 $call 4 "$n" stock staged - - "left to the CPU, as MPS is off$managed"
    expect_row 0 $call 4 "$n" small banked direct strip_mine "not mappable$managed"
done
CUDA_SIM_MPS=1 launch 3 tests/staging/staging managed managed-table uploads
