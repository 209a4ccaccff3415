"""What the training examples share: a perceptron's synthetic problem, its timing and its check."""

import argparse
import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from mpi4py import MPI

Array = Any  # of NumPy, CuPy or PyTorch


def noise(rows: int, columns: int, *seed: int) -> Array:
    """Of mean 0 and variance 1."""
    return (np.random.default_rng(seed).random((rows, columns), np.float32) - 0.5) * 12**0.5


def samples(args: argparse.Namespace, shards: range) -> tuple[Array, Array]:
    """The inputs and the targets of those ranks."""
    inputs = np.concatenate([noise(args.batch, args.width, 1, shard) for shard in shards])
    return inputs, inputs * np.roll(inputs, 1, axis=1) / 2 + inputs


class Trainer(ABC):
    """Gradient descent on some ranks' samples, summed over `comm`."""

    def __init__(self, args: argparse.Namespace, shards: range, comm: MPI.Comm) -> None:
        self.comm = comm
        self.rate = args.rate / (args.batch * len(shards) * comm.size)  # for a sum over all samples
        self.collective_seconds = 0.0

    @abstractmethod
    def step(self) -> None: ...

    @abstractmethod
    def wait_for_gpu(self) -> None: ...

    @abstractmethod
    def host_error(self) -> Array:
        """The outputs less the targets."""

    @abstractmethod
    def host_weights(self) -> Array: ...

    def train(self, steps: int) -> float:
        """Returns the seconds that it took."""
        self.wait_for_gpu()
        self.comm.Barrier()
        begin = MPI.Wtime()
        for _ in range(steps):
            self.step()
        self.wait_for_gpu()
        self.comm.Barrier()
        return MPI.Wtime() - begin

    def loss(self) -> float:
        own = float(np.square(self.host_error()).mean())
        return float(self.comm.allreduce(own) / self.comm.size)


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 1 up")
    return int(text)


def rate(text: str) -> float:
    if not float(text) > 0:
        raise argparse.ArgumentTypeError(f"'{text}' is not above 0")
    return float(text)


def argument_parser(manual: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=manual.splitlines()[0], formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--layers", type=positive, default=4, metavar="N", help="each is one bucket")
    add("--width", type=positive, default=2048, metavar="N", help="units in a layer")
    add("--batch", type=positive, default=1024, metavar="N", help="samples on a rank")
    add("--steps", type=positive, default=10, metavar="N", help="of gradient descent")
    add("--rate", type=rate, default=0.1, help="of learning; a small batch needs a lower one")
    return parser


def own_gpu(count: int) -> int:
    """A node's ranks take its GPUs in turn."""
    return int(os.getenv("OMPI_COMM_WORLD_LOCAL_RANK") or os.getenv("SLURM_LOCALID") or 0) % count


def distance(weights: Array, others: Array) -> Any:
    return np.sqrt(np.square(weights - others).sum())


def run(
    name: str,
    args: argparse.Namespace,
    new_trainer: Callable[[Array, range, MPI.Comm], Trainer],
    allowed: float,
    waits: bool = True,
) -> int:
    """Trains on all ranks, checks the weights, and returns the exit status.

    `new_trainer` takes the first weights, the ranks whose samples it gets, and a communicator.
    `allowed` is between two sets of weights, as a share of how far training has moved them.
    `waits` says whether the host waits for the collectives, so that it can time them.
    """
    world = MPI.COMM_WORLD
    own = range(world.rank, world.rank + 1)
    start = noise(args.layers * args.width, args.width, 0) / args.width**0.5
    start = start.reshape(args.layers, args.width, args.width)

    new_trainer(start, own, MPI.COMM_SELF).train(1)  # kernels are compiled or loaded at first use
    trainer = new_trainer(start, own, world)
    before = trainer.loss()
    seconds = trainer.train(args.steps)
    after = trainer.loss()
    in_collectives = world.allreduce(trainer.collective_seconds) / world.size

    weights = trainer.host_weights()
    first = weights.copy()
    world.Bcast(first)
    gaps = world.gather(distance(weights, first))
    right = False
    if gaps:  # on rank 0, which trains again by itself, on all ranks' samples
        alone = new_trainer(start, range(world.size), MPI.COMM_SELF)
        alone.train(args.steps)
        expected = alone.host_weights()
        moved = distance(expected, start)
        spread, error = np.max(gaps) / moved, distance(weights, expected) / moved
        right = after < before and spread <= allowed and error <= allowed
        part = f", {in_collectives:.4f} s of it in collectives" if waits else ""
        print(
            f"{name}: {start.size} weights, {args.steps} steps, loss {before:.4f} to {after:.4f}\n"
            f"{name}: ranks differ by {spread:.1e}, and from one process by {error:.1e}"
            f" (allowed: {allowed:.0e})\n"
            f"{name}: {'right' if right else 'WRONG'} on {world.size} ranks in {seconds:.4f} s"
            f"{part}",
            flush=True,
        )
    return 0 if world.bcast(right) else 1
