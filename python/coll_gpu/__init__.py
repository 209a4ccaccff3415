"""bfloat16, float16, streams and framework arrays for mpi4py, with Open MPI's coll/gpu.

    comm.Allreduce(MPI.IN_PLACE, coll_gpu.buffer(tensor), coll_gpu.SUM)

SUM, PROD, MIN and MAX take only BFLOAT16 and FLOAT16; other types take MPI.SUM and the like. These
six are made at their first use, which must follow MPI's start. They last until its end.
"""

from typing import TYPE_CHECKING

from mpi4py import MPI

from . import _halves
from ._arrays import buffer
from ._counters import counters
from ._streams import on_stream

__all__ = ["BFLOAT16", "FLOAT16", "MAX", "MIN", "PROD", "SUM", "buffer", "counters", "on_stream"]

BFLOAT16: MPI.Datatype
FLOAT16: MPI.Datatype
SUM: MPI.Op
PROD: MPI.Op
MIN: MPI.Op
MAX: MPI.Op

if not TYPE_CHECKING:  # or a checker would let any name pass

    def __getattr__(name: str) -> MPI.Datatype | MPI.Op:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        halves = _halves.halves()
        globals().update(halves.types | halves.ops)
        return globals()[name]
