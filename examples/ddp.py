"""Data-parallel training with PyTorch, whose bfloat16 gradients are summed on a second stream.

The weights are kept in float32, and the passes use a bfloat16 copy. As soon as the backward pass
has queued a layer's gradient, a hook queues its allreduce on the second stream. That runs beside
the layers that remain, and the host waits for nothing. Ranks that share a GPU need MPS for this;
without it each hook waits for its allreduce.

    pip install ./python
    mpirun -n 4 python3 -m mpi4py examples/ddp.py
"""

# ruff: noqa: E402
import argparse
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import mpi4py
import torch

mpi4py.rc(initialize=False, finalize=True)  # some MPI libraries want the GPU chosen first
import training
from mpi4py import MPI
from training import Array

import coll_gpu

# Sums a gradient over the ranks, on the current stream. It returns the seconds in MPI, if timed.
Allreduce = Callable[[Array], float]


@contextmanager
def on_stream(stream: Any) -> Iterator[Allreduce]:
    on_host = isinstance(stream, torch.cpu.Stream)
    comm = MPI.COMM_WORLD.Dup() if on_host else coll_gpu.on_stream(MPI.COMM_WORLD, stream)

    def allreduce(gradient: Array) -> float:
        comm.Allreduce(MPI.IN_PLACE, coll_gpu.buffer(gradient), coll_gpu.SUM)
        return 0

    yield allreduce
    comm.Free()


@contextmanager
def plain(stream: Any) -> Iterator[Allreduce]:
    """For any CUDA-aware MPI, which knows neither streams nor bfloat16."""

    def allreduce(gradient: Array) -> float:
        wide = gradient.float()
        if wide.is_cuda:
            stream.synchronize()
        begin = MPI.Wtime()
        MPI.COMM_WORLD.Allreduce(MPI.IN_PLACE, coll_gpu.buffer(wide))
        seconds = MPI.Wtime() - begin
        gradient.copy_(wide)
        return seconds

    yield allreduce


@contextmanager
def distributed(stream: Any) -> Iterator[Allreduce]:
    """PyTorch's own, for comparison. The ranks meet in a file, so they must share a node."""

    def allreduce(gradient: Array) -> float:
        torch.distributed.all_reduce(gradient)
        return 0

    world = MPI.COMM_WORLD
    with tempfile.TemporaryDirectory() as folder:
        backend = "gloo" if isinstance(stream, torch.cpu.Stream) else "nccl"
        meeting = f"file://{world.bcast(folder)}/store"
        torch.distributed.init_process_group(
            backend, meeting, world_size=world.size, rank=world.rank
        )
        yield allreduce
        torch.distributed.destroy_process_group()
        world.Barrier()


class Trainer(training.Trainer):
    def __init__(
        self,
        args: argparse.Namespace,
        stream: Any,
        allreduce: Allreduce,
        start: Array,
        shards: range,
        comm: MPI.Comm,
    ) -> None:
        super().__init__(args, shards, comm)
        self.gpu = torch.get_device_module(args.device)
        self.stream, self.allreduce = stream, allreduce
        self.weights = torch.tensor(start, device=args.device)
        self.layers = [layer.bfloat16().requires_grad_() for layer in self.weights]
        self.inputs, self.targets = (
            torch.tensor(array, dtype=torch.bfloat16, device=args.device)
            for array in training.samples(args, shards)
        )
        if comm.size > 1:
            with self.gpu.stream(stream):  # so that no timed call has to connect the ranks
                allreduce(torch.zeros_like(self.layers[0]))
            for layer in self.layers:
                layer.register_post_accumulate_grad_hook(lambda layer: self.reduce(layer.grad))

    def reduce(self, gradient: Array) -> None:
        self.stream.wait_stream(self.gpu.current_stream())
        with self.gpu.stream(self.stream):
            self.collective_seconds += self.allreduce(gradient)

    def error(self) -> Array:
        values = self.inputs
        for layer in self.layers[:-1]:
            values = torch.tanh(values @ layer)
        return (values @ self.layers[-1] - self.targets).float()

    def step(self) -> None:
        (self.error().square().sum() / 2).backward()
        self.gpu.current_stream().wait_stream(self.stream)
        with torch.no_grad():
            for weights, layer in zip(self.weights, self.layers, strict=True):
                layer.copy_(weights.sub_(layer.grad, alpha=self.rate))
                layer.grad = None  # only now may the allocator use its memory again

    def wait_for_gpu(self) -> None:
        self.gpu.synchronize()

    def host_error(self) -> Array:
        return self.error().numpy(force=True)

    def host_weights(self) -> Array:
        return self.weights.numpy(force=True)


def main() -> int:
    modes = {"stream": on_stream, "plain": plain, "nccl": distributed}
    parser = training.argument_parser(__doc__)
    add = parser.add_argument
    add("--mode", choices=modes, default="stream", help="plain sums float32, and the host waits")
    add("--device", choices=["cuda", "cpu"], default="cuda", help="on the CPU, nccl is Gloo")
    args = parser.parse_args()
    if args.device == "cuda":
        if not torch.cuda.is_available():
            sys.exit("ddp: PyTorch finds no GPU. To run on the host, give --device cpu.")
        torch.cuda.set_device(training.own_gpu(torch.cuda.device_count()))
    stream = torch.get_device_module(args.device).Stream(priority=-1)
    torch.autograd.set_multithreading_enabled(False)  # the hooks then run on this thread
    MPI.Init_thread(MPI.THREAD_FUNNELED)
    with modes[args.mode](stream) as allreduce:
        new_trainer = partial(Trainer, args, stream, allreduce)
        return training.run("ddp", args, new_trainer, allowed=3e-2, waits=args.mode == "plain")


if __name__ == "__main__":
    sys.exit(main())
