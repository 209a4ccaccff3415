"""Runs the tools on each stack, with MPS off or on, and judges whether a run was sound."""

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
from dataclasses import dataclass, field
from pathlib import Path
from typing import TextIO

from .report import check_report, mark
from .results import CompareError, Row
from .suites import PEERS, SUITES

UCX = "--mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any"
UCX += " -x UCX_TLS=self,sm,cuda_copy,cuda_ipc"
PEER = "--mca opal_cuda_support 1 --mca osc sm"
OWN = "--mca btl self,vader --mca oob_tcp_if_include lo"
FLAGS = {
    "gpu": f"{OWN} --mca coll gpu",
    "stock": f"{OWN} --mca coll ^gpu",
    "ob1": f"{PEER} --mca pml ob1 --mca btl self,sm,smcuda",
    "ucx": f"{PEER} {UCX}",
    "ucc": f"{PEER} {UCX} --mca coll_ucc_enable 1 --mca coll_ucc_priority 100",
}
TWO_NODES = (
    "--mca pml ucx --mca btl self --mca pml_ucx_tls any --mca pml_ucx_devices any --mca osc sm"
    " -x UCX_NET_DEVICES=lo --prtemca plm ssh --prtemca plm_ssh_no_tree_spawn 1"
)
NODE_AGENT = Path(__file__).resolve().parents[2] / "tests/node-agent"
MPS_CONTROL = "nvidia-cuda-mps-control"

Environment = dict[str, str]


@dataclass(frozen=True)
class Run:
    suite: str
    stack: str
    ranks: int
    reports: bool = True  # so that its paths can be checked

    def __str__(self) -> str:
        several = len(SUITES[self.suite].ranks) > 1
        return f"{self.suite} {self.stack}" + f" on {self.ranks} ranks" * several


@dataclass
class Outcome:
    output: str
    errors: str
    failure: str | None


def execute(command: list[str], env: Environment, timeout: float, text: str = "") -> Outcome:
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
            process.communicate(text.encode() or None, timeout)
            failure = f"exit status {process.returncode}" if process.returncode else None
        except subprocess.TimeoutExpired:
            failure = f"timed out after {timeout:g} s"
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
def mps(mode: str) -> Iterator[Environment]:
    """A pipe directory of our own, so that no other daemon is used, or told to quit."""
    with tempfile.TemporaryDirectory(prefix="mps-", ignore_cleanup_errors=True) as folder:
        env = {**os.environ, "CUDA_MPS_PIPE_DIRECTORY": folder, "CUDA_MPS_LOG_DIRECTORY": folder}
        if mode == "off":
            yield env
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
    return bool(re.search(r"\d", execute([MPS_CONTROL], env, 30, "get_server_list\n").output))


@dataclass
class Launcher:
    build: Path
    peers: Path | None
    timeout: float | None  # in place of the suites' own
    simulated: bool
    overrides: dict[str, str]
    log: TextIO
    # The collectives, by suite, MPS mode and ranks, whose path a report has shown to be wrong.
    strayed: set[tuple[str, str, int, str]] = field(default_factory=set)

    def card(self) -> str:
        if self.simulated:
            return "Simulated driver: these times say nothing about a GPU"
        query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
        return require(query, dict(os.environ)).splitlines()[0]

    def build_for_peers(self) -> None:
        command = [
            "make",
            "-C",
            str(self.build),
            "peer-bench",
            f"PEER_MPICC={self.peers}/bin/mpicc",
        ]
        require(command, self.environment(PEERS[0], dict(os.environ)))

    def environment(self, stack: str, base: Environment) -> Environment:
        env = dict(base)
        if stack in PEERS:
            # These are meant for the system's Open MPI, whose libmpi also has the same soname.
            foreign = ("OMPI_MCA_", "OPAL_", "PMIX_")
            env = {name: value for name, value in env.items() if not name.startswith(foreign)}
            libraries = [f"{self.peers}/lib", env.get("LD_LIBRARY_PATH")]
            env["LD_LIBRARY_PATH"] = ":".join(filter(None, libraries))
        if self.simulated:
            env["CUDA_SIM_KERNELS"] = f"{self.build}/tests/bench/.libs/kernels.so"
        return env | {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}

    def on_two_nodes(self, job: Run) -> list[str]:
        """This machine under two names. UCX gets no transport that would see through that."""
        each = (job.ranks + 1) // 2
        flags = [*TWO_NODES.split(), "--prtemca", "plm_ssh_agent", str(NODE_AGENT)]
        flags += ["--host", f"nodea:{each},nodeb:{each}"]
        if self.simulated:
            flags += ["-x", "UCX_TLS=self,tcp", "-x", "UCX_MODULES=^cuda"]
        else:
            flags += ["-x", "UCX_TLS=self,tcp,cuda_copy", "--mca", "opal_cuda_support", "1"]
        own = "--mca coll gpu" if job.stack == "gpu" else "--mca coll ^gpu"
        return flags + own.split()

    def command(self, job: Run, folder: str) -> list[str]:
        suite, stack = SUITES[job.suite], job.stack
        options = suite.options | suite.stack_options.get(stack, {}) | self.overrides
        arguments = ["--csv", "--device=0", *(f"--{k}={v}" for k, v in options.items())]
        run = [f"{self.build}/run", *(["--sim"] if self.simulated else [])]
        if stack == "limit":
            return [*run, f"{self.build}/tools/coll-gpu-limit", f"--ranks={job.ranks}", *arguments]
        arguments += ["--first-call"] * suite.first_call
        flags = ["-n", str(job.ranks), "--oversubscribe", "--bind-to", suite.bind_to]
        flags += self.on_two_nodes(job) if suite.two_nodes else FLAGS[stack].split()
        if stack == "gpu" and job.reports:
            flags += ["--mca", "coll_gpu_report", "1"]
        if suite.two_nodes:  # each node's daemon would bind its ranks to the same cores
            cores = " ".join(map(str, sorted(os.sched_getaffinity(0))[::-1] * job.ranks))
            pin = 'exec taskset -c "$(echo $0 | cut -d " " -f $((OMPI_COMM_WORLD_RANK + 1)))" "$@"'
            flags += ["sh", "-c", pin, cores]
        if stack == "gpu":  # on mpirun's own stderr, the ranks' reports cut into each other's lines
            flags += ["sh", "-c", 'exec "$@" 2>"$0/$OMPI_COMM_WORLD_RANK"', folder]
        if stack in PEERS:
            return [
                f"{self.peers}/bin/mpirun",
                *flags,
                f"{self.build}/tools/peer-bench",
                *arguments,
            ]
        return [*run, "mpirun", *flags, f"{self.build}/tools/coll-gpu-bench", *arguments]

    def run(self, job: Run, mode: str, env: Environment) -> tuple[list[Row], str]:
        """The rows that the run gave, and what went wrong with it, if anything."""
        stack, start = job.stack, time.monotonic()
        timeout = self.timeout or SUITES[job.suite].timeout
        with tempfile.TemporaryDirectory(prefix="ranks-") as folder:
            command = self.command(job, folder)
            outcome = execute(command, self.environment(stack, env), timeout)
            report = "".join(f.read_text(errors="replace") for f in Path(folder).iterdir())
            outcome.errors = report + outcome.errors
        seconds = time.monotonic() - start
        print(f"$ {shlex.join(command)}  # MPS {mode}", file=self.log)
        print(outcome.output, outcome.errors, sep="", file=self.log, flush=True)

        rows = []
        for line in outcome.output.splitlines():
            with suppress(ValueError):  # the header, or a library's own messages
                *cells, check, setting = line.split(",")
                if check in ("ok", "WRONG"):
                    rows.append(Row.parse([stack, mode, *cells, check, job.suite, setting]))
        wrong = sorted({row.collective for row in rows if row.check != "ok"})
        problems = [f"wrong results from {', '.join(wrong)}"] if wrong else []
        if outcome.failure or not rows:
            problems.append(f"{outcome.failure or 'no output'}, with {len(rows)} points done")
        where = job.suite, mode, job.ranks
        if stack == "gpu" and job.reports:
            rows, strays = check_report(rows, report)
            problems += strays
            self.strayed |= {(*where, row.collective) for row in rows if row.check == "PATH"}
        elif stack == "gpu":  # a repeat without the report goes by the one that had it
            rows = [mark(r, "PATH") if (*where, r.collective) in self.strayed else r for r in rows]
        if mode == "on" and rows and not mps_has_served(env):
            rows = [mark(row, "NO_MPS") for row in rows]
            problems.append("no MPS server was started")

        verdict = "FAILED" if problems else f"{len(rows)} points"
        print(f"{job}, MPS {mode}: {verdict}, {seconds:.1f} s", file=sys.stderr)
        if outcome.failure:
            for line in [line for line in outcome.errors.splitlines() if line.strip("- ")][:6]:
                print(f"    {line[:200]}", file=sys.stderr)
        return rows, "; ".join(problems)
