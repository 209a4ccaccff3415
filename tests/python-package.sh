#!/usr/bin/env bash
# The Python package: that of python/, or the one installed in the folder that is given.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/common.sh"

python=${PYTHON:-python3}
"$python" -c 'import mpi4py, numpy; assert mpi4py.__version__ >= "4"' || skip "$python lacks mpi4py 4 or NumPy"
export PYTHONPATH=${1:-$tests/../python} OPENBLAS_NUM_THREADS=1
package=("$python" -B -m mpi4py "$tests/python/check_package.py")

under_mps || use_simulator
CUDA_SIM_MPS=1 launch 3 "${package[@]}"
expect_line passed

selection=(--mca coll ^gpu)
launch 3 "${package[@]}" --absent
expect_line passed
