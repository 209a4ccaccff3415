#!/usr/bin/env bash
# The conjugate-gradient example: right, on the fast path, and able to tell when it is wrong.
# shellcheck source=tests/examples/common.sh
. "$(dirname "$0")/common.sh"

# Neither size divides evenly among the ranks.
size=100
! simulated || size=10
expect_right 3 examples/cg --size $size
iterations=$(sed -n 's/^cg: .* \([0-9]*\) iterations.*/\1/p' "$log")
sums=$((2 * iterations + 1)) # and one to connect the ranks
expect_row 1 allreduce $sums $((8 * sums)) small zero-copy direct strip_mine -
expect_row 1 neighbor_alltoallv $((iterations + 1)) "$n" "small|large" zero-copy ".*" ".*" -

expect_wrong 2 examples/cg --size 4

expect_exit 2 2 examples/cg --size 1
expect_line "^cg: --size 1 leaves some of the 2 ranks without a plane"
expect_exit 2 1 examples/cg --size 8x
expect_line '^cg: --size needs a whole number from 1 to 1024, not "8x"'
expect_exit 2 1 examples/cg --mode quick
expect_line '^cg: --mode is plain, stream or graph, not "quick"'
expect_exit 2 1 examples/cg --nccl libnccl.so.2
expect_line '^cg: --nccl needs --mode stream or graph'
