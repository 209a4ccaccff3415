"""The 16-bit datatypes and their user ops, named as coll_gpu_half.h describes.

The ops are in NumPy, so that the package needs no compiler and suits any build of Open MPI.
"""

import threading
from functools import partial
from typing import Any

import numpy as np
from mpi4py import MPI

PREFIXES = {"BFLOAT16": "coll/bf16:", "FLOAT16": "coll/fp16:"}
UFUNCS: dict[str, np.ufunc] = {
    "SUM": np.add,
    "PROD": np.multiply,
    "MIN": np.minimum,
    "MAX": np.maximum,
}


def widen(bfloats: Any) -> Any:
    return (np.frombuffer(bfloats, np.uint16).astype(np.uint32) << 16).view(np.float32)


def round_to_bfloat(floats: Any) -> Any:
    """A tie goes to the even neighbour."""
    bits = floats.view(np.uint32)
    return np.where(np.isnan(floats), 0x7FFF, (bits + 0x7FFF + (bits >> 16 & 1)) >> 16)


def apply(ufunc: np.ufunc, left: Any, right: Any, datatype: MPI.Datatype) -> None:
    """mpi4py ends the job if this raises, since an op cannot return an error."""
    name = datatype.Get_name()
    with np.errstate(all="ignore"):
        if name.startswith(PREFIXES["BFLOAT16"]):
            np.frombuffer(right, np.uint16)[:] = round_to_bfloat(ufunc(widen(left), widen(right)))
        elif name.startswith(PREFIXES["FLOAT16"]):
            target = np.frombuffer(right, np.float16)
            ufunc(np.frombuffer(left, np.float16), target, out=target)
        else:
            raise TypeError(
                f"coll_gpu's ops take only BFLOAT16 and FLOAT16, not {name!r}. "
                "Pass MPI.SUM or the like for others."
            )


class Op(MPI.Op):
    """It lasts as a predefined op does. The types name its handle, which MPI would use again."""

    def Free(self) -> None:
        raise MPI.Exception(MPI.ERR_OP)

    def free(self) -> None:
        pass


class Halves:
    def __init__(self) -> None:
        if not MPI.Is_initialized():
            raise RuntimeError("coll_gpu's datatypes and ops need MPI.Init to have been called")
        self.ops = {
            name: Op.Create(partial(apply, ufunc), commute=True) for name, ufunc in UFUNCS.items()
        }
        self.types = {name: MPI.UINT16_T.Create_contiguous(1) for name in PREFIXES}
        handles = " ".join(f"{op.py2f():x}" for op in self.ops.values())
        for name, datatype in self.types.items():
            datatype.Commit().Set_name(f"{PREFIXES[name]} {handles}")


lock = threading.Lock()
made: Halves | None = None


def halves() -> Halves:
    global made
    with lock:
        made = made or Halves()
        return made
