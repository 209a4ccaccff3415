#!/usr/bin/env bash
# Every type with every op, every collective in every form, and what users do to memory.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/common.sh"

launch 3 tests/mpi/directed every-type-and-op every-collective intercommunicators neighborhoods \
    reused-address default-stream reproducible-sums foreign-context empty-calls \
    mismatched-calls own-context repeated-calls

launch 3 --mca coll_gpu_report 1 tests/mpi/directed long-banked-copies
expect_row 1 alltoall 1 "$n" large banked "engine|direct" "-|strip_mine" "-|host bank, as MPS is off"

# Ranks under MPS take no turns, and so have nothing to gain from stripes.
striped="striped, as MPS is off"
simulated || striped+="|-"
small_banks=(--mca coll_gpu_report 1 --mca coll_gpu_bank_size 32k --mca coll_gpu_host_bank_size 0)
launch 4 "${small_banks[@]}" tests/mpi/directed striped-banks
for call in bcast gather scatter ibcast igather iscatter; do
    expect_row 2 $call 2 "$n" "large.*" banked direct strip_mine "$striped"
done
expect_row 2 scatterv 1 "$n" large banked direct strip_mine "$striped"
launch 3 "${small_banks[@]}" --mca coll_gpu_ipc_cache 0 tests/mpi/directed striped-banks
reject_line striped,
