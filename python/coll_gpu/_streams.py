"""Stream-ordered communicators."""

from typing import Any, TypeVar

from mpi4py import MPI

Comm = TypeVar("Comm", bound=MPI.Comm)


def handle_of(stream: Any) -> int:
    for name in ("cuda_stream", "ptr"):  # PyTorch's and CuPy's
        stream = getattr(stream, name, stream)
    if not isinstance(stream, int):
        raise TypeError(f"{type(stream)} is no stream of PyTorch or CuPy, nor a stream's handle")
    return stream


def on_stream(comm: Comm, stream: Any) -> Comm:
    """A duplicate of `comm` whose blocking collectives are ordered on the stream, like kernels.

    All ranks call this, each with a stream of PyTorch or CuPy, or with a handle. Pass the result
    only device buffers, and free it with `Free`. A refused stream raises RuntimeError.
    """
    info = MPI.Info.Create({"coll_gpu_stream": str(handle_of(stream))})
    try:
        ordered = comm.Dup(info)
    finally:
        info.Free()
    info = ordered.Get_info()
    mode = info.Get("coll_gpu_stream_mode")
    info.Free()
    if mode is None:
        ordered.Free()
        raise RuntimeError(
            "collectives cannot be ordered on that stream: coll/gpu has refused it and said why, "
            "or is not loaded. Run coll-gpu-info as you run this program."
        )
    return ordered
