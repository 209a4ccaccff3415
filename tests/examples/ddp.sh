#!/usr/bin/env bash
# The PyTorch example: right in each mode, on the fast path, and able to tell when it is wrong.
# Without a GPU it runs on the host.
# shellcheck source=tests/examples/common.sh
. "$(dirname "$0")/common.sh"

python=${PYTHON:-python3}
"$python" -c 'import mpi4py, numpy, torch' || skip "$python lacks mpi4py, NumPy or PyTorch"
export PYTHONPATH=$tests/../python OMP_NUM_THREADS=1 GLOO_SOCKET_IFNAME=lo
ddp=("$python" -B -m mpi4py "$tests/../examples/ddp.py" --layers 3 --steps 4)

# expect_untimed [ARGUMENT]...: in these modes the host waits for no collective.
expect_untimed() {
    launch 2 --mca coll_gpu_report 1 "${ddp[@]}" "$@"
    expect_line "^ddp: right on 2 ranks in [0-9.]+ s$"
}

if ! simulated && "$python" -c 'import torch; assert torch.cuda.is_available()'; then
    ddp+=(--width 1024 --batch 256)
    path=zero-copy
    ! under_mps || path=enqueued
    # A call for each layer of each step, and one that connects.
    expect_untimed
    expect_row 1 allreduce 13 $((13 * 2 * 1024 ** 2)) ".*" "$path" ".*" ".*" -
    expect_right 3 "${ddp[@]}" --mode plain
    expect_row 1 allreduce 13 $((13 * 4 * 1024 ** 2)) large zero-copy ".*" ".*" -
else
    ddp+=(--width 64 --batch 32 --device cpu)
    expect_untimed
    expect_line "no device buffer was seen"
    expect_right 3 "${ddp[@]}" --mode plain
    expect_untimed --mode nccl
fi

expect_wrong 2 "${ddp[@]}"
