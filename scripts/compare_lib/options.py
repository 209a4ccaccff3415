"""Types and checks of the scripts' options."""

import argparse
from collections.abc import Callable, Collection
from pathlib import Path

from .launch import NCCL_LIBRARY
from .results import CompareError


def check_paths(peers: Path | None, nccl: Path | None, output: Path) -> None:
    if peers and not (peers / "bin/mpirun").exists():
        raise CompareError(f"--peers: {peers}/bin/mpirun does not exist")
    if nccl and not (nccl / NCCL_LIBRARY).exists():
        raise CompareError(f"--nccl: {nccl / NCCL_LIBRARY} does not exist")
    if output.suffix == ".log":
        raise CompareError("--output: a name that ends in .log is taken by the log")


def names(choices: Collection[str], apart: Collection[str] = ()) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        typed = [name.strip().lower() for name in text.split(",")]
        for name in typed:
            if name not in [*choices, "all"]:
                raise argparse.ArgumentTypeError(
                    f"'{name}' is not one of {', '.join(choices)}, all"
                )
        return [name for name in choices if name in typed or ("all" in typed and name not in apart)]

    return parse


def whole(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number")
    return int(text)


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 1 up")
    return int(text)
