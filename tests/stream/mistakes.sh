#!/usr/bin/env bash
# Where calls are enqueued, each mistake and failure gives an error and a message, and never a hang.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/../common.sh"

under_mps || use_simulator
export CUDA_SIM_MPS=1

launch 3 tests/stream/stream key-on-some-ranks
expect_line "rank 2 of .* coll_gpu_stream .* rank 0 has given none"
reject_line "a bad one"

launch 3 tests/stream/stream bad-handles refused-calls mismatches timeout
expect_line '"stream" is none: a handle is a number'
expect_line '"0x1000" is none: no stream can be at that address'
expect_line "rank 2 of .* rank 0 has given a bad one"
expect_line "rank 1 of .* allreduce: a call on host memory cannot be enqueued"
expect_line "rank 1 of .* allreduce: a user's op.* cannot be enqueued"
expect_line "found that rank . had made another call"
expect_line "found that rank 1 had not come in time"

if [ "$major" -ge 5 ]; then
    survive=(--with-ft ulfm)
else
    survive=(--enable-recovery)
fi
# Under MPS, killing a client may harm the others on that GPU.
use_simulator
launch 3 "${survive[@]}" tests/stream/stream death || true
expect_line "^rank 0 has an error"
expect_line "^rank 2 has an error"
expect_line "found that rank 1 had died"
reject_line FAILED
