"""The package coll_gpu, with NumPy and the CUDA driver alone.

usage: mpirun -n 3 python3 -m mpi4py check_package.py [--absent]
--absent says that the job runs without the component.
"""

import ctypes
import sys
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from types import SimpleNamespace
from typing import Any
from unittest import TestCase

import mpi4py
import numpy as np

mpi4py.rc(initialize=False, finalize=True)
from mpi4py import MPI  # noqa: E402

import coll_gpu  # noqa: E402

raises = TestCase().assertRaisesRegex
world = MPI.COMM_WORLD
driver = ctypes.CDLL("libcuda.so.1")
OPS = {"SUM": np.add, "PROD": np.multiply, "MIN": np.minimum, "MAX": np.maximum}


def cuda(function: str, *arguments: object) -> None:
    assert driver[function](*arguments) == 0, function


class Array:
    """Device memory, with what coll_gpu reads of the arrays of one framework."""

    def __init__(self, framework: str, dtype: str, values: Any) -> None:
        self.host, self.nbytes, self.pointer = values.copy(), values.nbytes, ctypes.c_void_p()
        self.dtype = f"torch.{dtype}" if framework == "torch" else dtype
        cuda("cuMemAlloc_v2", ctypes.byref(self.pointer), ctypes.c_size_t(self.nbytes))

        if framework != "jax":
            self.fill()
        if framework == "torch":
            self.data_ptr = lambda: self.pointer.value
            self.is_contiguous, self.is_conj, self.is_neg = lambda: True, bool, bool
        elif framework == "jax":
            self.unsafe_buffer_pointer = lambda: self.pointer.value
            self.block_until_ready = self.fill
        else:
            self.flags, self.data = values.flags, SimpleNamespace(ptr=self.pointer.value)

    def fill(self) -> "Array":
        cuda("cuMemcpyHtoD_v2", self.pointer, self.host.ctypes, ctypes.c_size_t(self.nbytes))
        return self

    def get(self) -> Any:
        cuda("cuCtxSynchronize")
        cuda("cuMemcpyDtoH_v2", self.host.ctypes, self.pointer, ctypes.c_size_t(self.nbytes))
        return self.host


@contextmanager
def on_path(path: str) -> Iterator[None]:
    before = coll_gpu.counters()
    yield
    moved = {name: value - before[name] for name, value in coll_gpu.counters().items()}
    assert {name for name in moved if moved[name]} == {f"calls_{path}", f"bytes_{path}"}, moved
    assert moved[f"calls_{path}"] == 1


def nearest(dtype: str, floats: Any) -> Any:
    """The bits of numbers that are normal in that format."""
    if dtype == "float16":
        return floats.astype(np.float16).view(np.uint16)
    fraction, exponent = np.frexp(floats)
    return np.ldexp(np.round(fraction * 256) / 256, exponent).view(np.uint16)[1::2].copy()


def operands(dtype: str, ranks: int) -> Any:
    """Floats that the format holds exactly."""
    steps = 128 if dtype == "bfloat16" else 1024
    drawn = np.random.default_rng(1).integers(-2 * steps, 2 * steps, (ranks, 1001))
    return (drawn / steps).astype(np.float32)


def test_host_ops() -> None:
    coll_gpu.SUM.free()  # or the next op would have its handle, and be taken for a sum
    with raises(MPI.Exception, "MPI_ERR_OP"):
        coll_gpu.MAX.Free()
    for dtype, datatype in ("bfloat16", coll_gpu.BFLOAT16), ("float16", coll_gpu.FLOAT16):
        left, right = operands(dtype, 2)
        for name, ufunc in OPS.items():
            found = nearest(dtype, right)
            getattr(coll_gpu, name).Reduce_local(
                [nearest(dtype, left), datatype], [found, datatype]
            )
            assert (found == nearest(dtype, ufunc(left, right))).all(), (dtype, name)
    halves = np.full(5, world.rank + 0.5, np.float16)
    world.Allreduce(MPI.IN_PLACE, coll_gpu.buffer(halves), coll_gpu.SUM)
    assert (halves == world.size**2 / 2).all()
    with raises(MPI.Exception, "MPI_ERR_OP"):
        world.Allreduce(MPI.IN_PLACE, coll_gpu.buffer(halves), MPI.SUM)


def test_device_ops(comm: MPI.Comm, path: str, framework: str) -> None:
    for dtype in "bfloat16", "float16":
        given = operands(dtype, comm.size)
        for name, ufunc in OPS.items():
            array = Array(framework, dtype, nearest(dtype, given[comm.rank]))
            with on_path(path):
                comm.Allreduce(MPI.IN_PLACE, coll_gpu.buffer(array), getattr(coll_gpu, name))
            assert (array.get() == nearest(dtype, reduce(ufunc, given))).all(), (dtype, name)
    for dtype in "uint8", "int64", "float32", "complex128":
        array = Array(framework, dtype, np.arange(9, dtype=dtype))
        with on_path(path):
            comm.Allreduce(MPI.IN_PLACE, coll_gpu.buffer(array))
        assert (array.get() == np.arange(9) * comm.size).all(), dtype


def test_buffers() -> None:
    with raises(ValueError, "contiguous"):
        coll_gpu.buffer(np.zeros((2, 2)).T)
    with raises(TypeError, "no array"):
        coll_gpu.buffer([1.0])
    for dtype in ">f4", "O", "float8_e4m3fn":
        with raises(TypeError, "no datatype"):
            coll_gpu.buffer(Array("cupy", dtype, np.zeros(1)))
    with raises(BufferError, "not writable"):
        world.Allreduce(MPI.IN_PLACE, coll_gpu.buffer(np.frombuffer(bytes(8))))

    array = np.ones(3)
    alive, buffer = weakref.ref(array), coll_gpu.buffer(array)
    del array
    assert alive() is not None
    world.Iallreduce(buffer, coll_gpu.buffer(total := np.zeros(3))).Wait()
    assert (total == world.size).all()

    counts = np.arange(world.size) + 1
    memory, datatype = coll_gpu.buffer(gathered := np.zeros(counts.sum(), np.float16))
    own = np.full(counts[world.rank], world.rank, np.float16)
    world.Allgatherv(coll_gpu.buffer(own), [memory, counts, datatype])
    assert (gathered == np.repeat(np.arange(world.size), counts)).all()


def main() -> None:
    context, stream = ctypes.c_void_p(), ctypes.c_void_p()
    cuda("cuInit", 0)
    cuda("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    cuda("cuCtxSetCurrent", context)
    cuda("cuStreamCreate", ctypes.byref(stream), 0)
    with raises(RuntimeError, "MPI.Init"):
        _ = coll_gpu.SUM
    MPI.Init()

    test_host_ops()
    test_buffers()
    with raises(TypeError, "no stream"):
        coll_gpu.on_stream(world, "0")
    with raises(RuntimeError, "cannot be ordered"):
        coll_gpu.on_stream(world, stream.value if "--absent" in sys.argv else 3)
    if "--absent" in sys.argv:
        assert not any(coll_gpu.counters().values())
    else:
        test_device_ops(world, "zero_copy", "jax")
        for framework, name in ("torch", "cuda_stream"), ("cupy", "ptr"):
            ordered = coll_gpu.on_stream(world, SimpleNamespace(**{name: stream.value}))
            test_device_ops(ordered, "enqueued", framework)
            ordered.Free()
    print("passed")


main()
