#!/usr/bin/env bash
# Neighborhood collectives: the property test on topologies alone, halos, and components that differ.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/common.sh"

launch 5 --mca coll_gpu_report 1 tests/mpi/directed host-neighbors component-runs-ahead \
    isolated-rank empty-component components-differ-in-memory neighbors-in-flight isolated-request \
    longer-receive many-edges
expect_row 3 neighbor_alltoallw 1 "$n" stock "staged|stock" - - "sizes differ"
expect_row 3 neighbor_alltoall 1 "$n" stock "staged|stock" - - "too many ranks"

launch 5 tests/mpi/directed mismatched-neighbors neighbor-timeouts
expect_line "rank 1 .*: neighbor_alltoall: rank 3 called neighbor_allgather instead"
expect_line "rank [13] .*neighbor_alltoall: not done after 0.1 s .* have not arrived: 4\.$"
reject_line "rank [134] of .* have not arrived:.* [02]"

launch 6 --mca coll_gpu_report 1 tests/mpi/directed halo
for bin in small large; do
    expect_row 5 neighbor_alltoallw 2 "$n" $bin zero-copy direct strip_mine -
done

property 8 100000 300 -- --neighbors
expect_share zero_copy 20
expect_share "$unmapped" 20

# The large bin, in many rounds of the banks.
shrink_small_bins
scarce=("${small_bins[@]}" --mca coll_gpu_bank_size 64k --mca coll_gpu_host_bank_size 4k
    --mca coll_gpu_slots 2 --mca coll_gpu_protocol direct)
property 6 101000 150 "${scarce[@]}" -- --neighbors --spread
expect_share zero_copy 20
expect_share banked 20

property 4 102000 100 --mca coll_gpu_verify 1 -- --neighbors --may-stage
expect_share zero_copy 20
expect_share "$unmapped" 15
launch 4 --mca coll_gpu_verify 1 tests/mpi/directed halo

property 4 103000 60 --mca coll_gpu_report 1 --mca coll_gpu_topology 0,0,1 -- --neighbors
expect_row 0 "i?neighbor_[a-z_]+" "$n" "$n" stock "staged|stock" - - "several nodes"
