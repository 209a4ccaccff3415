"""Checks the JSON reports of two ranks, for the calls of `directed timed-calls`."""

import json
import sys
from pathlib import Path
from typing import Any

NAME = 'a "b"\\\n\x01é\ufffd\ufffd%s'
LATE_NS = 100_000_000


def find(report: dict[str, Any], **fields: object) -> dict[str, Any]:
    rows: list[dict[str, Any]] = [r for r in report["rows"] if fields.items() <= r.items()]
    assert len(rows) == 1, f"{len(rows)} rows have {fields}"
    return rows[0]


def check(rank: int, path: Path) -> None:
    report = json.loads(path.read_text(encoding="utf-8"))
    assert (report["format"], report["rank"]) == (1, rank)

    late = find(report, communicator=NAME, collective="iallreduce")
    assert (late["calls"], late["bytes"], late["bin"]) == (1, 400, "small")
    assert (late["path"], late["algorithm"], late["reason"]) == ("zero-copy", "small", None)
    assert late["memory"] == "device"
    assert late["time_ns"] > late["waiting_ns"]
    if rank == 0:
        assert late["waiting_ns"] >= LATE_NS
    else:
        assert late["waiting_ns"] == 0

    find(report, communicator="MPI_COMM_WORLD", collective="allgather", bin="large", path="banked")
    find(report, collective="allgather", path="banked", memory="pool")
    find(report, collective="barrier", reason="no data", memory=None)
    find(report, communicator="", collective="scan", path="host", waiting_ns=None, strategy=None)


if __name__ == "__main__":
    first, second = map(Path, sys.argv[1:])
    check(0, first)
    check(1, second)
