"""The arrays of PyTorch, JAX, CuPy and NumPy as mpi4py's buffers. It imports no framework."""

import re
from functools import cache
from typing import Any

import numpy as np
from mpi4py import MPI

from ._halves import halves


class Bytes:
    """An array's memory, which this keeps alive. mpi4py takes a host address in this way too."""

    def __init__(self, array: Any, address: int, read_only: bool = False) -> None:
        self.array = array
        self.__cuda_array_interface__ = {
            "data": (address, read_only),
            "shape": (array.nbytes,),
            "typestr": "|u1",
            "version": 3,
        }


def bytes_of(array: Any) -> Bytes:
    if hasattr(array, "data_ptr"):  # PyTorch
        if array.is_contiguous() and not array.is_conj() and not array.is_neg():
            return Bytes(array, array.data_ptr())
    elif hasattr(array, "unsafe_buffer_pointer"):  # JAX
        return Bytes(array, array.block_until_ready().unsafe_buffer_pointer())
    elif isinstance(array, np.ndarray):
        if array.flags.c_contiguous:
            return Bytes(array, *array.__array_interface__["data"])
    elif hasattr(getattr(array, "data", None), "ptr"):  # CuPy
        if array.flags.c_contiguous:
            return Bytes(array, array.data.ptr)
    else:
        raise TypeError(f"{type(array)} is no array of PyTorch, JAX, CuPy or NumPy")
    raise ValueError("the array's elements do not lie in order in memory; pass a contiguous copy")


@cache
def datatype_of(dtype: Any) -> MPI.Datatype:
    name = str(dtype).removeprefix("torch.")
    if name in ("bfloat16", "float16"):
        return halves().types[name.upper()]
    # By name, because JAX's narrow types have the codes of others: float8_e4m3b11fnuz has uint64's.
    if not re.fullmatch("bool|u?int(8|16|32|64)|float(32|64|128)|complex(64|128|256)", name):
        raise TypeError(f"MPI has no datatype for {dtype}")
    return MPI.Datatype.fromcode(np.dtype(name).char)


def buffer(array: Any) -> tuple[Any, MPI.Datatype]:
    """A contiguous array's memory and datatype, as mpi4py takes a buffer.

    A v form takes its counts between the two: `[memory, counts, datatype]`.

    It copies nothing. It waits until a JAX array has been computed, and for no other work. JAX
    takes its arrays to be constant, so receive only into a new one that nothing has used.
    Keep the array, or this result, until a nonblocking call has ended.
    """
    return bytes_of(array), datatype_of(array.dtype)
