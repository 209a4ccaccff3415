"""Data-parallel training of a multilayer perceptron, with mpi4py and CuPy.

Each rank has all the weights and its own samples. A layer's gradient is a bucket, whose allreduce
starts as soon as the backward pass has made it and runs behind the layers that remain.

    mpirun -n 4 python3 -m mpi4py train.py
"""

# ruff: noqa: E402
import argparse
import importlib
import sys
from functools import partial
from typing import Any

import mpi4py
import numpy as np

mpi4py.rc(initialize=False, finalize=True)  # some MPI libraries want the GPU chosen first
import training
from mpi4py import MPI
from training import Array


class Trainer(training.Trainer):
    def __init__(
        self, xp: Any, args: argparse.Namespace, start: Array, shards: range, comm: MPI.Comm
    ) -> None:
        super().__init__(args, shards, comm)
        self.xp, self.blocking = xp, args.blocking
        self.weights = xp.array(start)
        self.buckets = [xp.empty_like(layer) for layer in self.weights]
        self.inputs, self.targets = map(xp.asarray, training.samples(args, shards))

    def to_host(self, array: Array) -> Array:
        return array if self.xp is np else array.get()

    def host_error(self) -> Array:
        return self.to_host(self.forward()[1])

    def host_weights(self) -> Array:
        return self.to_host(self.weights)

    def wait_for_gpu(self) -> None:
        if self.xp is not np:
            self.xp.cuda.get_current_stream().synchronize()

    def forward(self) -> tuple[list[Array], Array]:
        """Each layer's input, and the last one's error."""
        inputs = [self.inputs]
        for layer in self.weights[:-1]:
            inputs.append(self.xp.tanh(inputs[-1] @ layer))
        return inputs, inputs[-1] @ self.weights[-1] - self.targets

    def reduce(self, bucket: Array, requests: list[MPI.Request]) -> None:
        self.wait_for_gpu()  # MPI knows nothing of streams
        self.collective_seconds -= MPI.Wtime()
        if self.blocking:
            self.comm.Allreduce(MPI.IN_PLACE, bucket)
        else:
            requests.append(self.comm.Iallreduce(MPI.IN_PLACE, bucket))
            MPI.Request.Testall(requests)  # lets the earlier ones move on
        self.collective_seconds += MPI.Wtime()

    def wait_for_sums(self, requests: list[MPI.Request]) -> None:
        self.collective_seconds -= MPI.Wtime()
        MPI.Request.Waitall(requests)
        self.collective_seconds += MPI.Wtime()

    def step(self) -> None:
        inputs, delta = self.forward()
        requests: list[MPI.Request] = []
        for i in reversed(range(len(inputs))):
            self.xp.matmul(inputs[i].T, delta, out=self.buckets[i])
            if self.comm.size > 1:
                self.reduce(self.buckets[i], requests)
            if i > 0:
                delta = (delta @ self.weights[i].T) * (1 - inputs[i] * inputs[i])
        self.wait_for_sums(requests)
        for layer, bucket in zip(self.weights, self.buckets, strict=True):
            layer -= self.rate * bucket


class NcclTrainer(Trainer):
    """The same on NCCL, for comparison. The sums run on a stream of their own."""

    def __init__(
        self, xp: Any, args: argparse.Namespace, start: Array, shards: range, comm: MPI.Comm
    ) -> None:
        from cupy.cuda import nccl

        super().__init__(xp, args, start, shards, comm)
        self.stream = xp.cuda.Stream(non_blocking=True)
        self.sum_of_floats = nccl.NCCL_FLOAT32, nccl.NCCL_SUM
        if comm.size > 1:
            name = comm.bcast(nccl.get_unique_id() if comm.rank == 0 else None)
            self.nccl = nccl.NcclCommunicator(comm.size, name, comm.rank)
            self.reduce(self.buckets[0], [])  # it connects the ranks in its first call
            self.wait_for_sums([])

    def reduce(self, bucket: Array, _requests: list[MPI.Request]) -> None:
        address = bucket.data.ptr
        self.stream.wait_event(self.xp.cuda.get_current_stream().record())
        self.nccl.allReduce(address, address, bucket.size, *self.sum_of_floats, self.stream.ptr)

    def wait_for_sums(self, _requests: list[MPI.Request]) -> None:
        self.xp.cuda.get_current_stream().wait_event(self.stream.record())


def choose_gpu() -> Any:
    try:
        import cupy
    except ImportError as error:
        sys.exit(f"train: {error}. Install CuPy, or give --numpy.")
    cupy.cuda.Device(training.own_gpu(cupy.cuda.runtime.getDeviceCount())).use()
    cupy.cuda.runtime.free(0)  # makes the context
    return cupy


def main() -> int:
    parser = training.argument_parser(__doc__)
    add = parser.add_argument
    add("--blocking", action="store_true", help="use Allreduce in place of Iallreduce")
    add("--numpy", action="store_true", help="run on the host, without CuPy")
    add("--nccl", action="store_true", help="use CuPy's NCCL in place of MPI")
    args = parser.parse_args()
    if args.nccl and (args.numpy or args.blocking):
        parser.error("--nccl goes with neither --numpy nor --blocking")
    xp = np if args.numpy else choose_gpu()
    if args.nccl and not importlib.import_module("cupy.cuda.nccl").available:
        sys.exit("train: CuPy has found no NCCL. Install that, or leave out --nccl.")
    MPI.Init()
    new_trainer = partial(NcclTrainer if args.nccl else Trainer, xp, args)
    return training.run("train", args, new_trainer, allowed=1e-3, waits=not args.nccl)


if __name__ == "__main__":
    sys.exit(main())
