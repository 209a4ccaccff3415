#!/usr/bin/env bash
# The arrays that the Python package takes and refuses.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/../common.sh"

python=${PYTHON:-python3}
"$python" -c 'import mpi4py, numpy; assert mpi4py.__version__ >= "4"' || skip "$python lacks mpi4py 4 or NumPy"
PYTHONPATH=$tests/../python "$python" -B "$tests/python/check_arrays.py"
