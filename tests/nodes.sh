#!/usr/bin/env bash
# Two to four nodes, made of this machine with a host name each, over ob1 and over UCX. All traffic
# is on loopback.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/common.sh"

unshare --uts true || skip "a host name of its own (unshare --uts) is refused"

if [ -n "${COLL_GPU_TEST_TRANSPORT-}" ]; then
    transports=("$COLL_GPU_TEST_TRANSPORT")
elif [[ $("${run[@]}" "${OMPI_INFO:-ompi_info}" --parsable) == *mca:pml:ucx:* ]]; then
    transports=(ob1 ucx)
else
    transports=(ob1)
    echo "This Open MPI has no UCX, so only ob1 is tested."
fi
shrink_small_bins
first=70000

# crossings RANKS [MPIRUN OPTION]...
crossings() {
    first=$((first + 1000))
    property "$1" "$first" 60 "${@:2}" "${small_bins[@]}" --mca coll_gpu_fragment_size 4k \
        -- --spread --network
    expect_line " [1-9][0-9]* network,"
}

for pml in "${transports[@]}"; do
    use_transport "$pml" --nodes nodea:2,nodeb:2
    launch 4 "${small_bins[@]}" --mca coll_gpu_fragment_size 4k \
        tests/mpi/directed network-collectives network-in-flight
    launch 4 --mca coll_gpu_fragment_size 64k --mca coll_gpu_report 1 \
        tests/mpi/directed network-fallbacks network-bytes
    expect_row 2 allreduce 1 "$n" large network direct strip_mine "(pinned|device) fragments"
    # Under MPS it would lead too.
    ! simulated || expect_row 3 allreduce 1 "$n" large network direct strip_mine "several nodes"
    expect_row 0 allreduce "$n" "$n" stock staged - - "several nodes"

    use_transport "$pml" --nodes nodea:3,nodeb:1,nodec:2
    crossings 6
done

use_transport "${transports[-1]}" --nodes nodea:1,nodeb:1,nodec:1,noded:1
crossings 4
# Unless mpirun's own node has ranks, 4.1 and PMIx's hash store number the nodes differently. A rank
# then gets the next node's count of ranks, and MPI_Init fails if that is too few.
use_transport "${transports[0]}" --nodes localhost:3,nodeb:3
crossings 5 --map-by node
launch 5 --map-by node --mca coll_gpu_reproducible 1 tests/mpi/directed --spread sums-ignore-size
