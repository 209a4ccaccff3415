"""What coll_gpu.buffer takes and refuses. It never starts MPI."""

from types import SimpleNamespace
from unittest import TestCase
from unittest.mock import patch

import mpi4py
import numpy as np

mpi4py.rc(initialize=False)
from mpi4py import MPI  # noqa: E402

import coll_gpu  # noqa: E402

raises = TestCase().assertRaisesRegex

for code in "?bBhHiIlLfdgFDG":
    for shape in (), (0, 3), (2, 3):
        assert coll_gpu.buffer(np.zeros(shape, code))[1] == MPI.Datatype.fromcode(code), code

with raises(TypeError, "no array"):
    coll_gpu.buffer(np.ones(3).sum())

# Importing JAX teaches NumPy these names, with these codes.
for name, code in ("float8_e4m3b11fnuz", "L"), ("float8_e4m3fnuz", "G"), ("int4", "b"):
    array = SimpleNamespace(dtype=name, nbytes=32, unsafe_buffer_pointer=int)
    array.block_until_ready = lambda array=array: array
    with patch.dict(np.sctypeDict, {name: np.dtype(code).type}), raises(TypeError, "no datatype"):
        coll_gpu.buffer(array)
