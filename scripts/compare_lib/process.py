"""Runs a command within its time, and the MPS daemon."""

import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from .results import CompareError

MPS_CONTROL = "nvidia-cuda-mps-control"
SIMULATED_MPS = "CUDA_SIM_MPS"
POLL_SECONDS = 0.1

Environment = dict[str, str]


@dataclass
class Outcome:
    output: str
    errors: str
    failure: str | None


def watch(
    process: "subprocess.Popen[bytes]", output: int, timeout: float, stall: float | None
) -> str | None:
    """Waits for the process, and says what went wrong, if anything."""
    start = changed = time.monotonic()
    written = 0
    while True:
        with suppress(subprocess.TimeoutExpired):
            return f"exit status {process.returncode}" if process.wait(POLL_SECONDS) else None
        now, size = time.monotonic(), os.fstat(output).st_size
        if size != written:
            written, changed = size, now
        if now - start > timeout:
            return f"timed out after {timeout:g} s"
        if stall and written and now - changed > stall:
            return f"no row for {stall:g} s"


def execute(
    command: list[str], env: Environment, timeout: float, text: str = "", stall: float | None = None
) -> Outcome:
    """Once the command has printed something, it may be silent for `stall` seconds at most."""
    # Files, not pipes: a daemon or a stuck rank that inherits a pipe would keep us waiting.
    with (
        tempfile.TemporaryFile("w+", errors="replace") as output,
        tempfile.TemporaryFile("w+", errors="replace") as errors,
    ):
        process = subprocess.Popen(
            command,
            env=env,
            stdin=subprocess.PIPE if text else subprocess.DEVNULL,
            stdout=output,
            stderr=errors,
            start_new_session=True,
        )
        try:
            if process.stdin:
                with suppress(BrokenPipeError), process.stdin:
                    process.stdin.write(text.encode())
            failure = watch(process, output.fileno(), timeout, stall)
        finally:
            stop(process)
        output.seek(0)
        errors.seek(0)
        return Outcome(output.read(), errors.read(), failure)


def stop(process: "subprocess.Popen[bytes]") -> None:
    """Asks first, for only mpirun knows its ranks."""
    for number in signal.SIGTERM, signal.SIGKILL:
        if process.poll() is None:
            os.killpg(process.pid, number)
            with suppress(subprocess.TimeoutExpired):
                process.wait(5)


def require(command: list[str], env: Environment, text: str = "") -> str:
    outcome = execute(command, env, 120, text)
    if outcome.failure:
        raise CompareError(f"{shlex.join(command)}: {outcome.failure}\n{outcome.errors}".strip())
    return outcome.output.strip()


@contextmanager
def mps(mode: str, simulated: bool) -> Iterator[Environment]:
    """A pipe directory of our own, so that no other daemon is used, or told to quit."""
    with tempfile.TemporaryDirectory(prefix="mps-", ignore_cleanup_errors=True) as folder:
        env = {**os.environ, "CUDA_MPS_PIPE_DIRECTORY": folder, "CUDA_MPS_LOG_DIRECTORY": folder}
        if mode == "off" or simulated:
            yield env | ({SIMULATED_MPS: "1"} if mode == "on" else {})
            return
        require([MPS_CONTROL, "-d"], env)
        try:
            yield env
        finally:
            if failure := execute([MPS_CONTROL], env, 30, "quit\n").failure:
                print(
                    f"compare: the MPS daemon in {folder} did not quit: {failure}", file=sys.stderr
                )


def mps_has_served(env: Environment) -> bool:
    """The daemon starts a server for its first client; a client that finds none runs without."""
    if SIMULATED_MPS in env:
        return True
    return bool(re.search(r"\d", execute([MPS_CONTROL], env, 30, "get_server_list\n").output))
