#!/usr/bin/env bash
# coll-gpu-tune on the simulated driver: what it chooses, its file, and how it fails.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/../common.sh"
use_simulator
export CUDA_SIM_DELAY_US=0 CUDA_SIM_MPS=1

folder="$scratch/it's here"
file=$folder/tuned.conf
mkdir "$folder"
quick=(--time 1us --collectives bcast --device 0)
bins=()
for collective in bcast alltoallv alltoallw; do
    bins+=(--mca "coll_gpu_${collective}_small_max" 256)
done

# refused MESSAGE [MPIRUN OPTION]... PROGRAM [ARGUMENT]...
refused() {
    launch_failing 2 "${@:2}"
    expect_line "$1"
}

holds() {
    grep -qxF -- "$1" "$file" || fail "the file lacks '$1': $(cat "$file")"
}

# See rigged.c for the costs. The duplicating strategies are quickest, and large_unknown gains 0.5%.
launch 2 "${bins[@]}" tests/bench/rigged-tune "${quick[@]}" --sizes 64,1k,4k --output "$file"
expect_line "copy_strategy, large calls: chose single_elected"
holds "coll_gpu_copy_strategy=direct,single_elected"
holds "coll_gpu_grid_mapping=strip_mine"
holds "coll_gpu_coalesce=1"
expect_line "coalesce, large calls: kept 1"
reject_line "coalesce, small calls" # nothing merges at 64 bytes
holds "coll_gpu_bcast_algorithm=small_sequential,large_known"
holds "coll_gpu_bcast_small_max=1024"
grep -Eq '^# GPU: .+; MPS on; ranks on it: 2$' "$file" || fail "the hardware is not named"

# The flags that it prints load the file, and the user's own file still counts.
advice=$(sed -n 's/^To use these settings: mpirun --mca coll gpu \(.*\) \.\.\.$/\1/p' "$log")
mapfile -t flags < <(xargs -n 1 <<<"$advice")
mkdir "$scratch/.openmpi"
echo "coll_gpu_report = 1" >"$scratch/.openmpi/mca-params.conf"
HOME=$scratch launch 2 "${flags[@]}" tools/coll-gpu-bench "${quick[@]}" --sizes 1k,4k
expect_line "^\[coll/gpu 0\] bcast .* small_sequential +[a-z-]+ +direct "
expect_line "^\[coll/gpu 0\] bcast .* large_known +[a-z-]+ +single_elected "

# From `auto` it takes the boundary of two ranks on one GPU, 512 KiB, and finds a better one.
launch 2 tests/bench/rigged-tune "${quick[@]}" --sizes 64,1k,4k --output "$scratch/auto.conf"
expect_line "bcast_small_max, .* against 524288"
grep -qx "coll_gpu_bcast_small_max=1024" "$scratch/auto.conf" || fail "$(cat "$scratch/auto.conf")"
launch 2 tests/bench/rigged-tune "${quick[@]}" --sizes 64,1k --output "$scratch/kept.conf"
grep -qx "coll_gpu_bcast_small_max=auto" "$scratch/kept.conf" || fail "$(cat "$scratch/kept.conf")"

# No failure harms the file that is there, or leaves another.
before=$(cat "$file")
refused "it exists" tools/coll-gpu-tune --output "$file"
refused "No such file or directory" tools/coll-gpu-tune --output "$folder/none/file"
refused "not a regular file" tools/coll-gpu-tune --force --output "$folder"
refused "coll/gpu is not active" --mca coll_gpu_priority -1 tools/coll-gpu-tune --force -o "$file"
RIGGED_WRONG=engine refused "wrong result with coll_gpu_copy_strategy = engine" \
    tests/bench/rigged-tune "${quick[@]}" --sizes 64 --force --output "$file"
# Coalescing is timed on a call that merges, in each bin. The broadcast stays small, or it
# would choose a strategy with other kernels.
twins=$PWD/tests/bench/.libs/idle_merge.so:$("${run[@]}" printenv CUDA_SIM_KERNELS)
for size in 256 1024; do
    refused "alltoallw of $size bytes gave a wrong result with coll_gpu_coalesce = 1" \
        --mca coll_gpu_alltoallw_small_max 256 -x "CUDA_SIM_KERNELS=$twins" \
        tests/bench/rigged-tune "${quick[@]}" --sizes "$size" --force --output "$file"
done
[ "$(cat "$file")" = "$before" ] || fail "the file has changed"

# The real tool, which starts from the values that stand, but never from a duplicating strategy.
launch 2 --mca coll_gpu_copy_strategy Dummy,Coalesced tools/coll-gpu-tune "${quick[@]}" \
    --sizes 64 --force --output "$file"
grep -Eq '^coll_gpu_copy_strategy=([a-z_]+,)?coalesced$' "$file" || fail "a value was lost"
! grep -E 'dummy|duplicated' "$file" || fail "a duplicating strategy was tried"
[ "$(ls -A "$folder")" = tuned.conf ] || fail "files were left behind: $(ls -A "$folder")"
