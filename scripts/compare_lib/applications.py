"""Runs the example applications on each stack, and tabulates their times."""

import json
import re
import shlex
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from .launch import Launcher
from .process import Environment, execute, mps_has_served
from .suites import PEERS
from .summary import ratio, table

# The program of each, and the options of its plain form.
APPLICATIONS = {
    "cg": ["cg"],
    "cg96": ["cg", "--size", "96"],
    "fft": ["fft"],
    "train": ["train.py"],
    "ddp": ["ddp.py", "--mode", "plain"],
}
COLLECTIVES = {
    "cg": "allreduce",
    "fft": "alltoall",
    "train.py": "iallreduce",
    "ddp.py": "allreduce",
}
STREAM, GRAPH = "--mode stream", "--mode graph"
# By program and stack. NCCL is always on a stream.
ORDERED_FORMS = {
    "cg": {"gpu": [STREAM, GRAPH], "nccl": [STREAM, GRAPH]},
    "fft": {"nccl": [""]},
    "train.py": {"nccl": ["--nccl"]},
    "ddp.py": {"gpu": [STREAM], "nccl": ["--mode nccl"]},
}
SOURCES = Path(__file__).resolve().parents[2]
VERDICT = re.compile(r"^\w+: (right|WRONG) on (\d+) ranks in ([\d.]+) s(?:, ([\d.]+) s of)?", re.M)

# Open MPI's own Iallreduce adds device buffers on the CPU, and crashes.
TRAINING_FORMS = {"ob1": ["--blocking"], "ucx": ["--blocking"], "ucc": ["", "--blocking"]}


@dataclass(frozen=True)
class Job:
    application: str
    stack: str
    form: str  # an option of the application, or ""
    ranks: int

    @property
    def program(self) -> str:
        return APPLICATIONS[self.application][0]

    @property
    def is_ordered(self) -> bool:
        return self.form in (STREAM, GRAPH) or self.stack == "nccl"

    def __str__(self) -> str:
        return f"{self.stack} {self.form}".strip()


@dataclass
class Timing:
    job: Job
    mps: str
    check: str  # "ok", or what went wrong
    job_seconds: float
    seconds: float | None = None
    collective_seconds: float | None = None


def jobs(application: str, stacks: list[str], ranks: int, mode: str) -> list[Job]:
    """Without MPS the ranks' kernels take turns, so no call is enqueued and NCCL would crawl."""
    program = APPLICATIONS[application][0]
    ordered = ORDERED_FORMS.get(program, {}) if mode == "on" else {}
    forms = {"gpu": ["", *ordered.get("gpu", [])], "nccl": ordered.get("nccl", [])}
    forms |= TRAINING_FORMS if program == "train.py" else {}
    return [Job(application, s, form, ranks) for s in stacks for form in forms.get(s, [""])]


def command(launcher: Launcher, job: Job, options: str, report: Path) -> list[str]:
    flags = ["-n", str(job.ranks), "--oversubscribe", "--bind-to", "none"]
    flags += launcher.on_one_node(job.stack)
    if job.stack == "gpu":
        flags += ["--mca", "coll_gpu_report_file", str(report)]
    options = f"{shlex.join(APPLICATIONS[job.application][1:])} {job.form} {options}"
    if job.program.endswith(".py"):
        # In place of the libraries that mpi4py and PyTorch would find.
        on_peers_mpi = job.stack in PEERS or launcher.shares_peers_mpi
        preloaded = [f"{launcher.peers}/lib/libmpi.so"] * on_peers_mpi
        preloaded += [str(launcher.nccl)] * (job.stack == "nccl")
        flags += ["-x", f"LD_PRELOAD={':'.join(preloaded)}"] * bool(preloaded)
        program = [sys.executable, "-m", "mpi4py", f"{SOURCES}/examples/{job.program}"]
    else:
        prefix = "peer-" if job.stack in PEERS and not launcher.shares_peers_mpi else ""
        program = [f"{launcher.build}/examples/{prefix}{job.program}"]
        program += [f"--nccl={launcher.nccl}"] * (job.stack == "nccl")
    return [*launcher.mpirun(job.stack), *flags, *program, *shlex.split(options)]


def fast_path(job: Job) -> str:
    return "enqueued" if job.is_ordered else "zero-copy"


def took_fast_path(job: Job, report: Path) -> bool:
    rows = json.loads(report.read_text())["rows"] if report.exists() else []
    taken = {(row["collective"], row["path"]) for row in rows}
    staged = any(path == "staged" for _, path in taken)
    return (COLLECTIVES[job.program], fast_path(job)) in taken and not staged


def run(launcher: Launcher, job: Job, options: str, mode: str, env: Environment) -> Timing:
    assert launcher.timeout
    ranks_env = launcher.environment(job.stack, env)
    packages = [f"{SOURCES}/python", ranks_env.get("PYTHONPATH")]
    ranks_env["PYTHONPATH"] = ":".join(filter(None, packages))
    if launcher.simulated:
        ranks_env["CUDA_SIM_KERNELS"] = f"{launcher.build}/tests/examples/.libs/kernels.so"
    with tempfile.TemporaryDirectory(prefix="report-") as folder:
        report = Path(folder, "report.json")
        words = command(launcher, job, options, report)
        start = time.monotonic()
        outcome = execute(words, ranks_env, launcher.timeout)
        timing = Timing(job, mode, outcome.failure or "ok", round(time.monotonic() - start, 2))
        print(f"$ {shlex.join(words)}  # MPS {mode}", file=launcher.log)
        print(outcome.output, outcome.errors, sep="", file=launcher.log, flush=True)

        if not (verdict := VERDICT.search(outcome.output)):
            timing.check = outcome.failure or "no output"
            return timing
        timing.seconds, timing.collective_seconds = (
            float(verdict[3]),
            float(verdict[4]) if verdict[4] else None,
        )
        if verdict[1] != "right":
            timing.check = "wrong answer"
        elif outcome.failure:
            timing.check += ", after its answer"
        elif int(verdict[2]) != job.ranks:
            timing.check = f"ran on {verdict[2]} ranks"
        elif job.stack == "gpu" and not took_fast_path(job, report):
            timing.check = f"not on the {fast_path(job)} path"
        elif mode == "on" and not mps_has_served(env):
            timing.check = "no MPS server was started"
    return timing


def median(runs: list[Timing]) -> Timing:
    """Of one job's runs, in each column. If one failed, it stands for all."""
    if failed := [timing for timing in runs if timing.check != "ok"]:
        return failed[0]
    in_collectives = [t.collective_seconds for t in runs if t.collective_seconds is not None]
    return replace(
        runs[0],
        job_seconds=statistics.median(t.job_seconds for t in runs),
        seconds=statistics.median(t.seconds or 0 for t in runs),
        collective_seconds=statistics.median(in_collectives) if in_collectives else None,
    )


def cells(timing: Timing | None) -> list[str]:
    if not timing:
        return ["-"] * 3
    return [
        f"{timing.seconds:.3f}",
        f"{timing.collective_seconds:.3f}",
        f"{timing.job_seconds:.1f}",
    ]


def quickest(timings: list[Timing], stacks: tuple[str, ...]) -> Timing | None:
    chosen = (t for t in timings if t.job.stack in stacks)
    return min(chosen, key=lambda t: t.seconds or 0, default=None)


def ordered_row(sound: list[Timing]) -> list[str]:
    """Each stack's quickest form is set beside our own."""
    by_job = {(t.job.stack, t.job.form): t for t in sound}
    by_job |= {(t.job.stack, STREAM): t for t in sound if t.job.is_ordered and t.job.form != GRAPH}
    own, peer, nccl = (quickest(sound, stacks) for stacks in (("gpu",), PEERS, ("nccl",)))
    shown = [peer, by_job.get(("gpu", ""))]
    shown += [by_job.get((stack, form)) for stack in ("gpu", "nccl") for form in (STREAM, GRAPH)]
    gains = (ratio(other.seconds, own.seconds) if own and other else "-" for other in (peer, nccl))
    return [*(f"{1000 * t.seconds:.1f}" if t and t.seconds else "-" for t in shown), *gains]


def markdown(timings: list[Timing]) -> Iterator[str]:
    rows, ordered = [], []
    for case in sorted({(t.job.application, t.mps) for t in timings}):
        sound = [t for t in timings if (t.job.application, t.mps) == case and t.check == "ok"]
        if any(t.job.is_ordered for t in sound):
            ordered.append([case[0], *ordered_row(sound)])
        own = next((t for t in sound if (t.job.stack, t.job.form) == ("gpu", "")), None)
        best = quickest(sound, PEERS)
        gain = ratio(best.seconds, own.seconds) if best and own else "-"
        rows.append([*case, *cells(own), str(best.job) if best else "-", *cells(best), gain])
    parts = ["in collectives", "job"]
    header = ["Application", "MPS", "coll/gpu, s", *parts, "Best peer", "its time, s", *parts]
    yield from table([*header, "Speed-up"], rows)
    if ordered:
        own_forms = ["coll/gpu, plain", "on a stream", "in a graph"]
        header = ["Under MPS, ms", "Best MPI peer", *own_forms, "NCCL on a stream", "in a graph"]
        yield from table([*header, "Speed-up over the peer", "over NCCL"], ordered)
    if failed := [t for t in timings if t.check != "ok"]:
        yield from (f"- {t.job.application} on {t.job}, MPS {t.mps}: {t.check}" for t in failed)
