#!/usr/bin/env bash
# Every type with every op, every collective in every form, and what users do to memory.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/common.sh"

use_banks
launch 3 tests/mpi/directed every-type-and-op every-collective intercommunicators neighborhoods \
    reused-address default-stream reproducible-sums foreign-context empty-calls \
    mismatched-calls own-context repeated-calls irregular-types table-in-two-contexts

launch 3 --mca coll_gpu_report 1 tests/mpi/directed irregular-in-banks
expect_row 1 alltoall 2 "$n" small banked direct strip_mine "not mappable$pool"

launch 3 --mca coll_gpu_report 1 tests/mpi/directed long-banked-copies
expect_row 1 alltoall 1 "$n" large banked "engine|direct" "-|strip_mine" \
    "(not mappable|host bank, as MPS is off)$pool"

launch 4 --mca coll_gpu_report 1 --mca coll_gpu_bank_size 32k --mca coll_gpu_host_bank_size 4k \
    tests/mpi/directed many-bankfuls
for call in bcast gather scatter scatterv ibcast igather iscatter; do
    expect_row 2 $call 2 "$n" "large.*" banked direct strip_mine "not mappable$pool"
done
