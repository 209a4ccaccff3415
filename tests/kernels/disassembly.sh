#!/usr/bin/env bash
# Each kernel has the asynchronous copy that its name promises, and no other, on each architecture
# that was built. The lanes' exchanges are where they may merge, and in no other default kernel.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/../common.sh"

PATH=$PATH:/usr/local/cuda/bin
for tool in cuobjdump nvdisasm; do
    command -v $tool >/dev/null || skip "$tool, of the CUDA Toolkit, is not on the PATH"
done

# Prints "ARCHITECTURE KERNEL INSTRUCTION..." with those instructions that matter here.
summarize() {
    cuobjdump --dump-sass "$1" | awk '
        function flush() { if (kernel) print arch, kernel ldgsts ublkcp shfl; kernel = "" }
        /code for sm_/ { flush(); arch = substr($3, 4) + 0 }
        /Function : / { flush(); kernel = substr($3, length("coll_gpu_") + 1); ldgsts = ublkcp = shfl = "" }
        / LDGSTS/ { ldgsts = " LDGSTS" }
        / UBLKCP/ { ublkcp = " UBLKCP" }
        / SHFL\.DOWN/ { shfl = " SHFL" }
        END { flush() }'
}

# copy_instruction ARCHITECTURE KERNEL
copy_instruction() {
    case $2 in
    single_elected_cooperative_* | split_small_unit_*) (($1 < 80)) || echo LDGSTS ;;
    single_* | split_*) (($1 < 80)) || { (($1 < 90)) && echo LDGSTS || echo UBLKCP; } ;;
    esac
}

# check MODULE PATTERN: the kernels that match the pattern may merge.
check() {
    local arch kernel found promised
    summarize "coll_gpu/kernels/$1.fatbin" | tee "$log"
    while read -r arch kernel found; do
        promised=$(copy_instruction "$arch" "$kernel")
        [[ ! $kernel =~ $2 ]] || promised+="${promised:+ }SHFL"
        [ "$found" = "$promised" ] || fail "$kernel on sm_$arch has \"$found\", not \"$promised\""
    done <"$log"
}

check kernels '_merge$'
expect_line ' direct_copy$'
expect_line ' direct_merge '

check policies '_copy$'
strategies=$(sed -n 's/^    X([A-Z_]*, \([a-z_]*\)).*/\1/p' "$tests/../coll_gpu/kernels/policy.h")
[ -n "$strategies" ] || fail "policy.h names no strategy"
for strategy in mapped $strategies; do
    expect_line " ${strategy}_copy( |$)"
    expect_line " ${strategy}_reduce( |$)"
done
