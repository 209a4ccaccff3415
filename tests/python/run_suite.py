"""One rank's part in running mpi4py's own tests with one kind of array. See mpi4py-suite.sh."""

import argparse
import importlib
import sys
import unittest
from pathlib import Path
from typing import Any

from mpi4py import MPI


def keep_one_backend(arrays: str, typecodes: str) -> None:
    """Makes the tests' loops cover only NumPy or only CuPy, and only the given types."""
    arrayimpl = importlib.import_module("arrayimpl")
    backend = arrayimpl.ArrayNumPy
    if arrays == "cupy":
        cupy = importlib.import_module("cupy")
        backend = arrayimpl.GPUArrayCuPy

        # The tests fill unsigned arrays with -1, which only their NumPy class converts.
        def from_numpy(self: Any, value: Any, typecode: str, shape: Any = None) -> None:
            self.array = cupy.asarray(arrayimpl.ArrayNumPy(value, typecode, shape).array)

        backend.__init__ = from_numpy
    if typecodes:
        if unknown := set(typecodes) - set(backend.TypeMap):
            sys.exit(f"{arrays} has no typecode {''.join(unknown)}: use {''.join(backend.TypeMap)}")
        backend.TypeMap = {code: backend.TypeMap[code] for code in typecodes}
    arrayimpl.ArrayBackends[:] = [backend]


def run_gpu_tests_too() -> None:
    """mpi4py leaves out the calls on GPU arrays that crash stock Open MPI. They must pass here."""
    vars(importlib.import_module("mpiunittest"))["is_mpi_gpu"] = lambda _predicate, _array: False


def find_modules(folder: Path, patterns: list[str]) -> list[str]:
    modules = []
    for pattern in patterns:
        files = sorted(folder.glob(pattern.removesuffix(".py") + ".py"))
        if not files:
            sys.exit(f"mpi4py has no test file {pattern}")
        modules += [file.stem for file in files]
    return modules


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arrays", choices=["numpy", "cupy"], required=True)
    parser.add_argument("--typecodes", default="")
    parser.add_argument("folder", type=Path)
    parser.add_argument("files", nargs="*", default=["test_cco_*"])
    options = parser.parse_args()

    sys.path.insert(0, str(options.folder))
    keep_one_backend(options.arrays, options.typecodes)
    run_gpu_tests_too()
    rank = MPI.COMM_WORLD.rank
    for module in find_modules(options.folder, options.files):
        start = MPI.Wtime()
        result = unittest.TestResult()
        # After a failure the ranks are out of step, so the first one ends the job.
        result.failfast = True
        unittest.defaultTestLoader.loadTestsFromName(module).run(result)
        for test, trace in result.errors + result.failures:
            sys.exit(f"FAILED on rank {rank}: {test}\n{trace}")
        if rank == 0:
            skipped = len(result.skipped)
            print(
                f"{module}: {result.testsRun - skipped} passed, {skipped} skipped, "
                f"{MPI.Wtime() - start:.1f} s",
                flush=True,
            )


if __name__ == "__main__":
    main()
