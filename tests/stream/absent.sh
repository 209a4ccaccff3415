#!/usr/bin/env bash
# Without the component, mpix_stream.h gives errors, and never a call that ignores the stream.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/../common.sh"

selection=(--mca coll ^gpu)
launch 2 tests/stream/mpix
expect_line "MPIX_Stream_comm_create: .* coll/gpu does not serve this communicator"
expect_line "MPIX_Allreduce_enqueue: the communicator has no CUDA stream"
expect_line "No call was made out of order"
