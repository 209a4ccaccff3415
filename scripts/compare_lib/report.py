"""Holds a run's rows to coll/gpu's own report, so that no time passes for another path's."""

import re
from collections import Counter
from dataclasses import dataclass, replace

from .cases import ORDERED_LOOPS
from .results import Row
from .suites import SUITES

LINE = re.compile(r"\[coll/gpu (\d+)\] +(\w+) +(\d+) +\d+ +(\S+) +(\S+) +(\S+) +(\S+) +(.*)")
Paths = tuple[str, ...]


@dataclass(frozen=True)
class Entry:
    rank: str
    name: str
    calls: str
    algorithm: str
    path: str
    copy_strategy: str
    grid_mapping: str
    reason: str


def allowed_paths(row: Row) -> Paths:
    if row.collective == "barrier" or row.memory == "host":
        return ("host",)
    suite = SUITES[row.suite]
    if suite.two_nodes or suite.fast_network or suite.cluster:
        return ("network",) if row.bytes >= 1 << 20 else ("network", "staged", "stock")
    if row.loop in ORDERED_LOOPS:
        return ("enqueued",)
    if suite.own_gpus:  # which one depends on the links
        return ("zero-copy", "concurrent", "banked")
    if row.memory == "mixed" or row.communicator == "inter" or row.op == "user":
        return ("staged", "stock")
    unmapped = ("concurrent", "banked") if row.form == "blocking" else ("banked",)
    if row.memory == "managed" and row.mps == "off":
        return (*unmapped, "staged", "stock")
    if row.setting.endswith("extra_topo"):
        return (*unmapped, "staged")
    if row.setting.startswith("algorithm=") or row.loop in ("rotating-buffers", "fresh-buffers"):
        return ("zero-copy", *unmapped)
    if row.layout == "irregular":
        return ("zero-copy", *unmapped)
    alone = row.ranks == 1 or row.collective == "reduce_local"
    if row.memory == "arena" and not alone:
        return ("zero-copy", *unmapped)  # it is mapped only where UCX announces frees
    return ("zero-copy",) if row.memory in ("device", "virtual") or alone else unmapped


def reported_name(row: Row) -> str:
    pattern = {"blocking": "{}", "nonblocking": "i{}", "persistent": "{}_init"}[row.form]
    return pattern.format(row.collective)


def mark(row: Row, check: str) -> Row:
    return replace(row, check=check) if row.check == "ok" else row


def is_unused(row: Row, entries: list[Entry]) -> bool:
    """Whether the row's setting gave way to another, as `engine` does in a reduction."""
    column, _, value = row.setting.partition("=")
    used = [getattr(e, column, value) for e in entries if e.name == reported_name(row)]
    return bool(value) and value not in used


def shortfalls(rows: list[Row], entries: list[Entry]) -> dict[tuple[str, Paths], str]:
    """Where a rank reported too few calls. It may report more: some are not the benchmark's."""
    # On mixed memory, rank 0 has no device buffer, and may never learn that others do.
    witness = str(max((row.ranks - 1 for row in rows if row.memory == "mixed"), default=0))
    made: Counter[tuple[str, Paths]] = Counter()
    for row in rows:
        made[reported_name(row), allowed_paths(row)] += row.calls
    found = {}
    for name, paths in made:
        due = sum(calls for (n, p), calls in made.items() if n == name and set(p) <= set(paths))
        own = (e for e in entries if e.rank == witness and e.name == name and e.path in paths)
        if (taken := sum(int(e.calls) for e in own)) < due:
            found[name, paths] = (
                f"{name}: {taken} of {due} calls took the {' or '.join(paths)} path"
            )
    return found


def check_report(rows: list[Row], report: str) -> tuple[list[Row], list[str]]:
    """Marks the rows that the report does not bear out, and says what went wrong."""
    if "[coll/gpu 0]" not in report:
        return [mark(row, "UNSEEN") for row in rows], ["coll/gpu printed no report"]
    entries = [Entry(*cells) for cells in LINE.findall(report)]
    short = shortfalls(rows, entries)
    may_stage = {reported_name(row) for row in rows if "staged" in allowed_paths(row)}
    staged = {
        f"{e.name} was staged ({e.reason.strip()})"
        for e in entries
        if e.path == "staged"
        and e.name not in may_stage
        and not e.algorithm.endswith("extra_topo")
        and e.reason.strip() != "several nodes"
    }

    def judged(row: Row) -> Row:
        if (reported_name(row), allowed_paths(row)) in short:
            return mark(row, "PATH")
        return mark(row, "UNUSED") if is_unused(row, entries) else row

    return list(map(judged, rows)), [*short.values(), *sorted(staged)]
