#!/usr/bin/env bash
# The rows of the report, for the calls in tests/mpi/test_report.c.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/common.sh"

use_banks
report() {
    launch 2 --mca coll_gpu_report 1 "$@" tests/mpi/directed calls-for-report
}

report
expect_line '^\[coll/gpu 0\] +collective +calls +bytes +algorithm +path +strategy +mapping +reason'
for rank in 0 1; do
    for collective in bcast scatter gather allgather alltoall allreduce; do
        expect_row $rank $collective 1 "$n" "small(_known)?" zero-copy direct strip_mine -
        expect_row $rank $collective 1 "$n" "large(_known)?" zero-copy direct strip_mine -
    done
    expect_row $rank iallreduce 10 160 small zero-copy direct strip_mine -
    expect_row $rank allreduce_init 2 32 small zero-copy direct strip_mine -
    expect_row $rank reduce 1 400 small banked direct strip_mine \
        "(not mappable|host bank, as MPS is off)$pool"
    expect_row $rank barrier "$n" 0 stock host - - "no data"
    expect_row $rank scan 1 800 extra_topo staged - - "user op"
    expect_row $rank exscan 1 "$n" extra_topo staged - - "unsupported type"
    expect_row $rank reduce_scatter_block 1 "$n" stock staged - - intercommunicator
    expect_row $rank neighbor_alltoall 1 "$n" small zero-copy direct strip_mine -
done
expect_row 0 gather 1 "$n" stock "staged|stock" - - "host buffer"
expect_row 1 gather 1 "$n" stock host - - "host buffer"
reject_line "no device buffer"

# The host's banks would be the reason, where they are used.
launch 2 --mca coll_gpu_report 1 --mca coll_gpu_host_bank_size 0 \
    --mca coll_gpu_report_file "$scratch/kinds.json" tests/mpi/directed kinds-for-report
for row in bcast:device gather:pool scatter:virtual allreduce:managed reduce:pinned scan:pageable; do
    grep -Eq "\"collective\": \"${row%:*}\".*\"memory\": \"${row#*:}\"" "$scratch/kinds.json" ||
        fail "the JSON report lacks $row"
done
any='[a-z_-]+'
expect_row 0 bcast 1 "$n" "$any" zero-copy direct strip_mine -
expect_row 0 allgather 1 "$n" "$any" zero-copy direct strip_mine -
for row in gather:pool scatter:virtual allreduce:managed reduce:pinned; do
    expect_row 0 "${row%:*}" 1 "$n" "$any" banked "$any" "$any" "not mappable \(${row#*:} memory\)"
done
expect_row 0 scan 1 "$n" stock host - - "host buffer"
expect_row 0 ialltoall 1 "$n" small banked direct strip_mine "irregular datatype"
expect_row 0 reduce_scatter 1 "$n" small banked direct strip_mine "overlap in place"

shrink_small_bins
property 4 110000 150 --mca coll_gpu_report 1 -- --churn
expect_reasons
property 4 111000 50 --mca coll_gpu_report 1 "${small_bins[@]}" --mca coll_gpu_topology 0,0,1 -- --network
expect_reasons
property 3 112000 50 --mca coll_gpu_report 1 --mca coll_gpu_bcast_algorithm unknown \
    --mca coll_gpu_scatter_algorithm unknown -- --any-path --only bcast --only scatter
expect_reasons

# Values as people type them. Each limit moves its own collective alone.
report --mca coll_gpu_copy_strategy Single_Elected --mca coll_gpu_bcast_small_max 64KiB \
    --mca coll_gpu_scatter_small_max 1M --mca coll_gpu_gather_small_max 65536
expect_row 0 bcast 2 "$n" large_known zero-copy single_elected strip_mine -
expect_row 0 scatter 2 "$n" small_known zero-copy single_elected strip_mine -
expect_row 0 gather 2 "$n" large zero-copy single_elected strip_mine -
expect_row 0 allreduce 1 "$n" small zero-copy single_elected strip_mine -
expect_row 0 allreduce 1 "$n" large zero-copy single_elected strip_mine -

report --mca coll_gpu_copy_strategy engine
expect_row 0 alltoall 1 "$n" large zero-copy engine - -
expect_row 0 allreduce 1 "$n" large zero-copy direct strip_mine -

# One value for each bin, and an algorithm outside its own.
report --mca coll_gpu_copy_strategy "coalesced, DIRECT" --mca coll_gpu_grid_mapping Rake,dynamic \
    --mca coll_gpu_alltoall_algorithm large
expect_row 0 allreduce 1 "$n" small zero-copy coalesced rake -
expect_row 0 allreduce 1 "$n" large zero-copy direct dynamic -
expect_row 0 alltoall 2 "$n" large zero-copy direct dynamic -

# Device data leaves the device only where ranks take turns on it, and never if that is forbidden.
report --mca coll_gpu_host_bank_size 0
expect_row 0 reduce 1 400 small banked direct strip_mine "not mappable$pool"
use_simulator
CUDA_SIM_DEVICES=1 CUDA_SIM_MPS=1 report
expect_row 0 reduce 1 400 small banked direct strip_mine "not mappable$pool"
CUDA_SIM_DEVICES=1 report
expect_row 0 reduce 1 400 small banked direct strip_mine "host bank, as MPS is off$pool"
