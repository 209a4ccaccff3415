"""Collectives on CuPy arrays, checked against NumPy. cupy.sh checks their paths in the report."""

from typing import Any

import cupy
import numpy as np
from mpi4py import MPI

COMM = MPI.COMM_WORLD
RANK = COMM.rank
RANKS = COMM.size
ROOT = RANKS - 1


def expect(actual: Any, expected: Any) -> None:
    np.testing.assert_array_equal(cupy.asnumpy(actual), expected)


def six_collectives(count: int, dtype: str) -> None:
    """data[r, p] is what rank r has for peer p. Small whole numbers sum exactly in any order."""
    data = np.random.default_rng(count).integers(100, size=(RANKS, RANKS, count)).astype(dtype)
    blocks = cupy.asarray(data[RANK])
    first = blocks[0]

    def check(call: Any, send: Any, expected: Any, **root: int) -> None:
        result = cupy.zeros(expected.shape, dtype)
        call(send, result, **root)
        if call != COMM.Gather or RANK == ROOT:
            expect(result, expected)

    check(COMM.Allreduce, first, data[:, 0].sum(axis=0))
    check(COMM.Allgather, first, data[:, 0])
    check(COMM.Alltoall, blocks, data[:, RANK])
    check(COMM.Scatter, blocks, data[ROOT, RANK], root=ROOT)
    check(COMM.Gather, first, data[:, 0], root=ROOT)
    COMM.Bcast(first, root=ROOT)
    expect(first, data[ROOT, 0])


def after_a_kernel() -> None:
    """The inputs come from kernels that nobody has waited for."""
    values = cupy.arange(1000, dtype="float64") * (RANK + 1)
    total = cupy.empty_like(values)
    most = cupy.empty_like(values)
    requests = [COMM.Iallreduce(values, total), COMM.Iallreduce(values, most, MPI.MAX)]
    MPI.Request.Waitall(requests)
    expect(total, np.arange(1000) * RANKS * (RANKS + 1) / 2)
    expect(most, np.arange(1000) * RANKS)


def from_the_stream_ordered_pool() -> None:
    with cupy.cuda.using_allocator(cupy.cuda.malloc_async):
        values = cupy.asarray(np.full(1000, RANK + 1, "int32"))
    COMM.Scan(MPI.IN_PLACE, values)
    expect(values, np.full(1000, (RANK + 1) * (RANK + 2) // 2))


def main() -> None:
    for dtype in ["float32", "int64", "complex128"]:
        for count in [5, 100_003]:
            six_collectives(count, dtype)
    after_a_kernel()
    from_the_stream_ordered_pool()


if __name__ == "__main__":
    main()
