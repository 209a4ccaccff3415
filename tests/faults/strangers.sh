#!/usr/bin/env bash
# Ranks and nodes with no GPU, or no driver, in a job whose other ranks have both.
# shellcheck source=tests/faults/routes.sh
. "$(dirname "$0")/routes.sh"

# An empty file hides the driver.
mkdir "$scratch/lib"
touch "$scratch/lib/libcuda.so.1"

# with_strangers gpu|driver RANKS [MPIRUN OPTION]...
# RANKS, a string of digits, lack that.
with_strangers() {
    # shellcheck disable=SC2016 # for the ranks' shells to expand
    launch 4 "${@:3}" sh -c '
        case $2:$1 in
        *$OMPI_COMM_WORLD_RANK*:gpu) export CUDA_VISIBLE_DEVICES= ;;
        *$OMPI_COMM_WORLD_RANK*:driver) export LD_LIBRARY_PATH="$0:$LD_LIBRARY_PATH" ;;
        esac
        exec tests/faults/strangers' "$scratch/lib" "$1" "$2"
    for rank in 0 1 2 3; do
        if [[ $2 == *$rank* ]]; then
            expect_line "^rank $rank passed with no $1\$"
        else
            expect_line "^rank $rank passed with a gpu\$"
        fi
    done
}

expect_exchange() {
    ! simulated || expect_line "^rank 3 exchanged as $1\$"
}

unset OMPI_MCA_coll_gpu_bcast_algorithm
nodes=(--mca coll_gpu_topology "0,0,1,1")
for lack in gpu driver; do
    with_strangers $lack 0
    expect_exchange zero_copy
    with_strangers $lack 2 --mca coll_gpu_bcast_algorithm unknown
    expect_exchange zero_copy
    with_strangers $lack 01 "${nodes[@]}"
    with_strangers $lack 23 "${nodes[@]}"
    with_strangers $lack 1 "${nodes[@]}"
done
