#!/usr/bin/env bash
# The training example: right, on the fast path, and able to tell when it is wrong. Without a GPU
# or CuPy it runs on NumPy.
# shellcheck source=tests/examples/common.sh
. "$(dirname "$0")/common.sh"

python=${PYTHON:-python3}
"$python" -c 'import mpi4py, numpy' || skip "$python lacks mpi4py or NumPy"
train=("$python" -B -m mpi4py "$tests/../examples/train.py" --layers 3 --steps 4)
export OPENBLAS_NUM_THREADS=1

if ! simulated && "$python" -c 'import cupy'; then
    train+=(--width 1024 --batch 256)
    expect_right 3 "${train[@]}"
    expect_row 1 iallreduce 12 $((12 * 4 * 1024 ** 2)) large zero-copy ".*" ".*" -
    expect_right 2 "${train[@]}" --blocking
    expect_row 1 allreduce 12 $((12 * 4 * 1024 ** 2)) large zero-copy ".*" ".*" -
else
    train+=(--width 64 --batch 32 --numpy)
    expect_right 3 "${train[@]}"
    expect_line "no device buffer was seen"
    expect_right 2 "${train[@]}" --blocking
fi

expect_wrong 2 "${train[@]}"
expect_exit 2 1 "${train[@]}" --nccl --blocking
expect_line "error: --nccl goes with neither"

# The ranks agree with each other and with one process, but the loss rises.
expect_exit 1 1 "${train[@]}" --rate 5 --steps 1
expect_line ": WRONG on 1 ranks"
