#!/usr/bin/env bash
# The examples of the manual's page on frameworks, as they stand there. Each checks its own values.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/common.sh"

python=${PYTHON:-python3}
! simulated || skip "the frameworks need a real GPU"
"$python" -c 'import cupy, jax, mpi4py, torch' || skip "$python lacks CuPy, JAX, mpi4py or PyTorch"
export PYTHONPATH=$tests/../python XLA_PYTHON_CLIENT_PREALLOCATE=false

# The first block has the imports of all.
awk -v to="$scratch/block" '/^```/ { inside = /python/; n += inside; next } inside { print >(to n) }' \
    "$tests/../docs/manual/frameworks.md"
for example in 2 3 4; do
    cat "$scratch"/block{1,$example} >"$scratch/example.py"
    launch 3 --mca coll_gpu_report 1 "$python" -B -m mpi4py "$scratch/example.py"
    expect_row 0 allreduce "$n" "$n" "small|large" "zero-copy|enqueued" '[^ ]+' '[^ ]+' -
    reject_line " (staged|banked|concurrent) | stock +stock "
done
