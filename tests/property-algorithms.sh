#!/usr/bin/env bash
# The property test under the algorithms that are not defaults.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/common.sh"

shrink_small_bins
rooted() {
    property 5 "$1" 200 --mca coll_gpu_bcast_algorithm "$2" --mca coll_gpu_scatter_algorithm "$2" \
        --mca coll_gpu_bank_size 256k "${small_bins[@]}" -- --spread --only bcast --only scatter "${@:3}"
}

rooted 80000 unknown --any-path
rooted 81000 sequential
property 5 82000 150 --mca coll_gpu_allreduce_algorithm large_extra_topo \
    --mca coll_gpu_host_bank_size 64k -- --only allreduce --may-stage
