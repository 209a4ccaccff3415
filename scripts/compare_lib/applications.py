"""Runs the example applications on each stack, and tabulates their times."""

import json
import re
import shlex
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .launch import FLAGS, Launcher
from .process import Environment, execute, mps_has_served
from .suites import PEERS
from .summary import ratio, table

COLLECTIVES = {"cg": "allreduce", "fft": "alltoall", "train": "iallreduce"}
TRAIN = Path(__file__).resolve().parents[2] / "examples/train.py"
VERDICT = re.compile(r"^\w+: (right|WRONG) on (\d+) ranks in ([\d.]+) s, ([\d.]+) s of it", re.M)

# Open MPI's own Iallreduce adds device buffers on the CPU, and crashes.
TRAINING_FORMS = {"ob1": ["--blocking"], "ucx": ["--blocking"], "ucc": ["", "--blocking"]}


@dataclass(frozen=True)
class Job:
    application: str
    stack: str
    form: str  # an option of the application, or ""
    ranks: int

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


def jobs(application: str, stacks: list[str], ranks: int) -> list[Job]:
    forms = TRAINING_FORMS if application == "train" else {}
    return [Job(application, s, form, ranks) for s in stacks for form in forms.get(s, [""])]


def command(launcher: Launcher, job: Job, options: str, report: Path) -> list[str]:
    flags = ["-n", str(job.ranks), "--oversubscribe", "--bind-to", "none"]
    flags += FLAGS[job.stack].split()
    if job.stack in PEERS:
        mpirun, prefix = [f"{launcher.peers}/bin/mpirun"], "peer-"
        if job.application == "train":  # whichever libmpi mpi4py would find by itself
            flags += ["-x", f"LD_PRELOAD={launcher.peers}/lib/libmpi.so"]
    else:
        mpirun, prefix = [f"{launcher.build}/run", *["--sim"] * launcher.simulated, "mpirun"], ""
        flags += ["--mca", "coll_gpu_report_file", str(report)]
    program = [f"{launcher.build}/examples/{prefix}{job.application}"]
    if job.application == "train":
        program = [sys.executable, "-m", "mpi4py", str(TRAIN)]
    return [*mpirun, *flags, *program, *job.form.split(), *shlex.split(options)]


def took_fast_path(application: str, report: Path) -> bool:
    rows = json.loads(report.read_text())["rows"] if report.exists() else []
    taken = {(row["collective"], row["path"]) for row in rows}
    staged = any(path == "staged" for _, path in taken)
    return (COLLECTIVES[application], "zero-copy") in taken and not staged


def run(launcher: Launcher, job: Job, options: str, mode: str, env: Environment) -> Timing:
    assert launcher.timeout
    ranks_env = launcher.environment(job.stack, env)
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
        timing.seconds, timing.collective_seconds = float(verdict[3]), float(verdict[4])
        if verdict[1] != "right":
            timing.check = "wrong answer"
        elif outcome.failure:
            timing.check += ", after its answer"
        elif int(verdict[2]) != job.ranks:
            timing.check = f"ran on {verdict[2]} ranks"
        elif job.stack == "gpu" and not took_fast_path(job.application, report):
            timing.check = "not on the zero-copy path"
        elif mode == "on" and not mps_has_served(env):
            timing.check = "no MPS server was started"
    return timing


def cells(timing: Timing | None) -> list[str]:
    if not timing:
        return ["-"] * 3
    return [
        f"{timing.seconds:.3f}",
        f"{timing.collective_seconds:.3f}",
        f"{timing.job_seconds:.1f}",
    ]


def markdown(timings: list[Timing]) -> Iterator[str]:
    rows = []
    for case in sorted({(t.job.application, t.mps) for t in timings}):
        sound = [t for t in timings if (t.job.application, t.mps) == case and t.check == "ok"]
        own = next((t for t in sound if t.job.stack == "gpu"), None)
        peers = (t for t in sound if t.job.stack in PEERS)
        best = min(peers, key=lambda t: t.seconds or 0, default=None)
        gain = ratio(best.seconds, own.seconds) if best and own else "-"
        rows.append([*case, *cells(own), str(best.job) if best else "-", *cells(best), gain])
    parts = ["in collectives", "job"]
    header = ["Application", "MPS", "coll/gpu, s", *parts, "Best peer", "its time, s", *parts]
    yield from table([*header, "Speed-up"], rows)
    if failed := [t for t in timings if t.check != "ok"]:
        yield ""
        yield from (f"- {t.job.application} on {t.job}, MPS {t.mps}: {t.check}" for t in failed)
