"""Runs the tools on each stack, and judges whether a run was sound."""

import os
import re
import shlex
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TextIO

from .cases import Case
from .process import Environment, execute, mps_has_served, require
from .report import check_report, mark
from .results import CompareError, Row
from .suites import PEERS, SUITES

ANY_UCX = "--mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any"
UCX = f"{ANY_UCX} -x UCX_TLS=self,sm,cuda_copy,cuda_ipc"
UCC = "--mca coll_ucc_enable 1 --mca coll_ucc_priority 100"
PEER = "--mca opal_cuda_support 1 --mca osc sm"
OWN = "--mca btl self,vader --mca oob_tcp_if_include lo"
HOST_ONLY = "--mca osc sm --mca pml ob1 --mca btl self,sm"
FLAGS = {
    "ob1": f"{PEER} --mca pml ob1 --mca btl self,sm,smcuda",
    "ucx": f"{PEER} {UCX}",
    "ucc": f"{PEER} {UCX} {UCC}",
}
TWO_NODES = (
    "--mca pml ucx --mca btl self --mca pml_ucx_tls any --mca pml_ucx_devices any --mca osc sm"
    " -x UCX_NET_DEVICES=lo --prtemca plm ssh --prtemca plm_ssh_no_tree_spawn 1"
)
NODE_AGENT = Path(__file__).resolve().parents[2] / "tests/node-agent"
NCCL_LIBRARY = "lib/libnccl.so.2"
# With its defaults, the kernels of four ranks do not fit on one GPU together, and hang.
NCCL_SETTINGS = {
    "NCCL_MULTI_RANK_GPU_ENABLE": "1",
    "NCCL_MAX_CTAS": "24",
    "NCCL_MAX_NCHANNELS": "24",
    "NCCL_MAX_P2P_NCHANNELS": "16",
    "NCCL_CGA_CLUSTER_SIZE": "0",
    "NCCL_NVLS_ENABLE": "0",
    "NCCL_SOCKET_IFNAME": "lo",
    "NCCL_IB_DISABLE": "1",
    "NCCL_RAS_ENABLE": "0",
    "NCCL_GRAPH_MIXING_SUPPORT": "0",  # nothing here needs it, and a captured call gains 3 µs
}
# NCCL connects its ranks within a first call, and killing it upsets the MPS server.
NCCL_PATIENCE = 4
MOST_RESTARTS = 8


def selection(stack: str) -> str:
    return "--mca coll gpu" if stack == "gpu" else "--mca coll ^gpu"


def count_gpus(simulated: bool) -> int:
    """Of this machine."""
    if visible := os.environ.get("CUDA_VISIBLE_DEVICES"):
        return len(visible.split(","))
    if simulated:
        return int(os.environ.get("CUDA_SIM_DEVICES", "2"))
    query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
    return len(require(query, dict(os.environ)).splitlines())


def parse_rows(output: str, job: "Run", mode: str) -> list[Row]:
    rows = []
    for line in output.splitlines():
        cells = line.split(",")
        measured, later = cells[:10], cells[10:]  # the suite's column lies between them
        with suppress(ValueError):  # the header, or a library's own messages
            if later and measured[-1] in ("ok", "WRONG"):
                rows.append(Row.parse([job.stack, mode, *measured, job.suite, *later]))
    return rows


@dataclass(frozen=True)
class Run:
    suite: str
    stack: str
    ranks: int
    reports: bool = True  # so that its paths can be checked
    cases: tuple[Case, ...] = ()  # in place of the product of the suite's lists
    again: bool = False  # it measures close calls again

    def __str__(self) -> str:
        several = len(SUITES[self.suite].ranks) > 1
        return f"{self.suite} {self.stack}" + f" on {self.ranks} ranks" * several


@dataclass
class Attempt:
    """What one job gave."""

    rows: list[Row]
    problems: list[str]
    stopped_at: Case | None = None  # the listed point that it did not get past


@dataclass
class Launcher:
    build: Path
    peers: Path | None
    timeout: float | None  # in place of the suites' own
    simulated: bool
    overrides: dict[str, str]
    log: TextIO
    nccl: Path | None = None  # the library
    stall: float | None = None  # in place of the suites' own
    cluster_flags: str = ""  # of mpirun
    # The collectives, by suite, MPS mode and ranks, whose path a report has shown to be wrong.
    strayed: set[tuple[str, str, int, str]] = field(default_factory=set)

    @cached_property
    def shares_peers_mpi(self) -> bool:
        """Whether the build is for the peers' own Open MPI."""
        found = re.search(r"^mpirun='(.*)'$", (self.build / "run").read_text(), re.MULTILINE)
        theirs = self.peers and (self.peers / "bin/mpirun").resolve()
        return bool(found and Path(found[1]).resolve() == theirs)

    def card(self) -> str:
        if self.simulated:
            return "Simulated driver: these times say nothing about a GPU"
        query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
        return require(query, dict(os.environ)).splitlines()[0]

    def benchmark(self, stack: str) -> Path:
        apart = stack in PEERS and not self.shares_peers_mpi
        return self.build / "tools" / ("peer-bench" if apart else "coll-gpu-bench")

    def build_for_peers(self) -> None:
        """Where nothing can be built, a benchmark that was brought along serves."""
        theirs, ours = self.benchmark(PEERS[0]), self.benchmark("gpu")
        if theirs.exists() and theirs.stat().st_mtime >= ours.stat().st_mtime:
            return
        make = ["make", "-C", str(self.build), "peer-bench", f"PEER_MPICC={self.peers}/bin/mpicc"]
        try:
            require(make, self.environment(PEERS[0], dict(os.environ)))
        except (CompareError, OSError):
            if not theirs.exists():
                raise
            print(f"compare: cannot rebuild {theirs}, so it runs as it is", file=sys.stderr)

    def environment(self, stack: str, base: Environment, shared_gpu: bool = True) -> Environment:
        env = NCCL_SETTINGS | base if stack == "nccl" and shared_gpu else dict(base)
        if stack in PEERS or self.shares_peers_mpi:
            # These are meant for the system's Open MPI, whose libmpi also has the same soname.
            foreign = ("OMPI_MCA_", "OPAL_", "PMIX_")
            env = {
                name: value
                for name, value in env.items()
                if not name.startswith(foreign)
                or (stack == "gpu" and name.startswith("OMPI_MCA_coll_gpu_"))
            }
            libraries = [f"{self.peers}/lib", env.get("LD_LIBRARY_PATH")]
            env["LD_LIBRARY_PATH"] = ":".join(filter(None, libraries))
        if self.simulated:
            env["CUDA_SIM_KERNELS"] = f"{self.build}/tests/bench/.libs/kernels.so"
        return env | {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}

    def in_build(self) -> list[str]:
        return [f"{self.build}/run", *["--sim"] * self.simulated]

    def mpirun(self, stack: str) -> list[str]:
        return [f"{self.peers}/bin/mpirun"] if stack in PEERS else [*self.in_build(), "mpirun"]

    def on_two_nodes(self, job: Run) -> list[str]:
        """This machine under two names. UCX gets no transport that would see through that."""
        each = (job.ranks + 1) // 2
        flags = [*TWO_NODES.split(), "--prtemca", "plm_ssh_agent", str(NODE_AGENT)]
        flags += ["--host", f"nodea:{each},nodeb:{each}"]
        if self.simulated:
            flags += ["-x", "UCX_TLS=self,tcp", "-x", "UCX_MODULES=^cuda"]
        else:
            flags += ["-x", "UCX_TLS=self,tcp,cuda_copy", "--mca", "opal_cuda_support", "1"]
        return flags + selection(job.stack).split()

    def on_one_node(self, stack: str) -> list[str]:
        if stack in PEERS:
            return FLAGS[stack].split()
        if not self.shares_peers_mpi:
            return f"{OWN} {selection(stack)}".split()
        transport = HOST_ONLY if stack == "nccl" else FLAGS["ucx"]
        return f"{transport} {selection(stack)}".split()

    def on_cluster(self, stack: str, env: Environment) -> list[str]:
        """The network is UCX's or the site's choice. mpirun passes on only its own variables."""
        flags = ["--map-by", f"ppr:{count_gpus(self.simulated)}:node"]
        if stack in PEERS or self.shares_peers_mpi:
            flags += f"{PEER} {ANY_UCX} {UCC if stack == 'ucc' else ''}".split()
        if stack not in PEERS:
            flags += selection(stack).split()
        passed = ("LD_LIBRARY_PATH", "CUDA_VISIBLE_DEVICES", "NCCL_", "UCX_", "UCC_", "CUDA_SIM_")
        flags += [word for name in env if name.startswith(passed) for word in ("-x", name)]
        return flags + shlex.split(self.cluster_flags)

    def command(self, job: Run, folder: str, env: Environment) -> list[str]:
        suite, stack = SUITES[job.suite], job.stack
        options = suite.options | suite.stack_options.get(stack, {})
        options |= (suite.remeasuring if job.again else {}) | self.overrides
        if job.cases:
            options = {name: options[name] for name in ("time", "seed")}
        else:
            options.pop("seed", None)
        arguments = ["--csv", *(f"--{k}={v}" for k, v in options.items())]
        arguments += ["--device=0"] * (not suite.own_gpus)
        if stack == "limit":
            return [
                *self.in_build(),
                f"{self.build}/tools/coll-gpu-limit",
                f"--ranks={job.ranks}",
                *arguments,
            ]
        arguments += ["--first-call"] * suite.first_call
        arguments += [f"--points={folder}/points"] * bool(job.cases)
        arguments += [f"--nccl={self.nccl}"] * (stack == "nccl")
        flags = ["-n", str(job.ranks), "--oversubscribe", "--bind-to", suite.bind_to]
        if suite.cluster:
            flags += self.on_cluster(stack, env)
        else:
            flags += self.on_two_nodes(job) if suite.two_nodes else self.on_one_node(stack)
        if suite.fast_network:
            flags += ["--mca", "coll_gpu_topology", ",".join(map(str, range(job.ranks)))]
        if stack == "gpu" and job.reports:
            flags += ["--mca", "coll_gpu_report", "1"]
        if suite.two_nodes:  # each node's daemon would bind its ranks to the same cores
            cores = " ".join(map(str, sorted(os.sched_getaffinity(0))[::-1] * job.ranks))
            pin = 'exec taskset -c "$(echo $0 | cut -d " " -f $((OMPI_COMM_WORLD_RANK + 1)))" "$@"'
            flags += ["sh", "-c", pin, cores]
        if stack == "gpu":  # on mpirun's own stderr, the ranks' reports cut into each other's lines
            flags += ["sh", "-c", 'exec "$@" 2>"$0/rank-$OMPI_COMM_WORLD_RANK"', folder]
        return [*self.mpirun(stack), *flags, str(self.benchmark(stack)), *arguments]

    def check_paths(self, job: Run, mode: str, report: str, attempt: Attempt) -> None:
        where, rows = (job.suite, mode, job.ranks), attempt.rows
        if job.reports:
            rows, strays = check_report(rows, report)
            attempt.problems += strays
            self.strayed |= {(*where, row.collective) for row in rows if row.check == "PATH"}
        else:  # a repeat without the report goes by the one that had it
            rows = [mark(r, "PATH") if (*where, r.collective) in self.strayed else r for r in rows]
        attempt.rows = rows

    def attempt(self, job: Run, mode: str, env: Environment) -> Attempt:
        suite, stack, start = SUITES[job.suite], job.stack, time.monotonic()
        timeout = self.timeout or suite.timeout
        stall = (self.stall or suite.stall) * (NCCL_PATIENCE if stack == "nccl" else 1)
        place = self.build if suite.cluster else None  # which every node sees
        with tempfile.TemporaryDirectory(prefix="ranks-", dir=place) as folder:
            Path(folder, "points").write_text("".join(f"{case}\n" for case in job.cases))
            ranks_env = self.environment(stack, env, not suite.own_gpus)
            command = self.command(job, folder, ranks_env)
            outcome = execute(command, ranks_env, timeout, stall=stall if job.cases else None)
            report = "".join(f.read_text(errors="replace") for f in Path(folder).glob("rank-*"))
            outcome.errors = report + outcome.errors
        seconds = time.monotonic() - start
        print(f"$ {shlex.join(command)}  # MPS {mode}", file=self.log)
        print(outcome.output, outcome.errors, sep="", file=self.log, flush=True)

        rows = parse_rows(outcome.output, job, mode)
        wrong = sorted({row.collective for row in rows if row.check != "ok"})
        result = Attempt(rows, [f"wrong results from {', '.join(wrong)}"] if wrong else [])
        if outcome.failure and len(rows) < len(job.cases) and "collective," in outcome.output:
            result.stopped_at = job.cases[len(rows)]
            result.problems.append(f"{outcome.failure}, at {result.stopped_at}")
        elif outcome.failure or not rows:
            result.problems.append(
                f"{outcome.failure or 'no output'}, with {len(rows)} points done"
            )
        if stack == "gpu":
            self.check_paths(job, mode, report, result)
        if mode == "on" and rows and not mps_has_served(env):
            result.rows = [mark(row, "NO_MPS") for row in result.rows]
            result.problems.append("no MPS server was started")

        verdict = "FAILED" if result.problems else f"{len(rows)} points"
        print(f"{job}, MPS {mode}: {verdict}, {seconds:.1f} s", file=sys.stderr)
        if outcome.failure:
            for line in [line for line in outcome.errors.splitlines() if line.strip("- ")][:6]:
                print(f"    {line[:200]}", file=sys.stderr)
        return result

    def run(self, job: Run, mode: str, env: Environment) -> Iterator[Attempt]:
        """One job, and then another after each listed point at which one stops."""
        for restarts in range(MOST_RESTARTS + 1):
            result = self.attempt(job, mode, env)
            done, left = len(result.rows), job.cases[:0]
            if result.stopped_at:
                # Our own points count only with the report, which a job that stops does not give.
                left = job.cases[done + 1 :] + job.cases[: done if job.stack == "gpu" else 0]
            if left and restarts == MOST_RESTARTS:
                result.problems.append(f"gave up with {len(left)} points left")
            yield result
            if not left:
                return
            job = replace(job, cases=left)
