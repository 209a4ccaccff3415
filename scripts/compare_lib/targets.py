"""The project's targets for speed, and how the measurements stand against them."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from statistics import median

from .cases import FRAMEWORK_MEMORIES, NEIGHBORHOODS, ORDERED_LOOPS, Case, stock_can
from .draws import as_alltoall
from .results import Row
from .suites import ALL_PEERS

MIB = 1 << 20
NEAR = 0.95  # of the time allowed; if only misses were measured again, lucky passes would stand
EXPECTED_LEAD = {"off": 12.5, "on": 2.4}  # over the best peer, in the geometric mean


@dataclass(frozen=True)
class Point:
    suite: str
    mps: str
    collective: str
    ranks: int
    bytes: int
    form: str
    memory: str
    layout: str
    loop: str
    setting: str
    communicator: str
    op: str
    type: str

    @property
    def case(self) -> Case:
        return Case(*(getattr(self, column.name) for column in fields(Case)))

    @property
    def volume(self) -> int:
        """The bytes of the call's largest buffer."""
        return self.bytes * self.case.blocks(self.ranks)


Timing = tuple[str, Point]  # a point on a stack


def on_peers(point: Point) -> list[Timing]:
    """NCCL has one form of call, which stands for all three."""
    return [(s, replace(point, form="blocking") if s == "nccl" else point) for s in ALL_PEERS]


class Times:
    """The median of the sound repeats of each point on each stack."""

    def __init__(self, rows: Iterable[Row]) -> None:
        self.samples: dict[Point, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        for r in rows:
            if r.check == "ok":
                point = Point(*(getattr(r, column.name) for column in fields(Point)))
                self.samples[point][r.stack].append(r.microseconds)

    def points(self, suite: str) -> list[Point]:
        return [point for point in self.samples if point.suite == suite]

    def of(self, stack: str, point: Point) -> float | None:
        samples = self.samples.get(point, {}).get(stack)
        return median(samples) if samples else None

    def quickest(self, timings: Iterable[Timing]) -> float | None:
        return min((t for timing in timings if (t := self.of(*timing)) is not None), default=None)

    def best_peer(self, point: Point) -> float | None:
        return self.quickest(on_peers(point))

    @cached_property
    def ladders(self) -> dict[Point, list[Point]]:
        """The sizes of each call, under that call with no size."""
        ladders = defaultdict(list)
        for point in self.samples:
            ladders[replace(point, bytes=0)].append(point)
        return ladders


@dataclass(frozen=True)
class Quickest:
    """A reference that says which timings it rests on, so that they can be measured again."""

    timings: Callable[[Times, Point], list[Timing]]

    def __call__(self, times: Times, point: Point) -> float | None:
        return times.quickest(self.timings(times, point))


@dataclass(frozen=True)
class Target:
    """coll/gpu takes at most `factor` times the reference, plus `slack` microseconds."""

    suite: str
    subject: str
    factor: float
    slack: float
    reference_name: str
    reference: Callable[[Times, Point], float | None]
    applies: Callable[[Point], bool] = lambda _: True

    def __str__(self) -> str:
        factor = f"{self.factor:.3g} × " if self.factor != 1 else ""
        slack = f" + {self.slack:g} µs" if self.slack else ""
        return f"{self.subject} ≤ {factor}{self.reference_name}{slack}"

    def allowed(self, reference: float) -> float:
        return self.factor * reference + self.slack


@dataclass(frozen=True)
class Verdict:
    point: Point
    measured: float
    reference: float
    allowed: float

    @property
    def margin(self) -> float:
        """The share of the allowed time that is left; negative for a miss."""
        return 1 - self.measured / self.allowed


def limit(times: Times, point: Point) -> float | None:
    return times.of("limit", point)


def stock(times: Times, point: Point) -> float | None:
    return times.of("stock", point)


def blocking(times: Times, point: Point) -> float | None:
    return times.of("gpu", replace(point, form="blocking"))


def contiguous(times: Times, point: Point) -> float | None:
    return times.of("gpu", replace(point, layout="contiguous"))


def zero_copy(times: Times, point: Point) -> float | None:
    return times.of("gpu", replace(point, memory="device"))


def is_large_pool_under_mps(point: Point) -> bool:
    return point.memory == "pool" and point.mps == "on" and point.bytes >= 16 * MIB


def bare_barrier(times: Times, point: Point) -> float | None:
    return times.of("gpu", replace(point, collective="barrier", bytes=0))


def is_steady(point: Point) -> bool:
    return point.loop != "first-call"


def is_shortest_turn(point: Point) -> bool:
    return point.loop == "after-kernel" and point.bytes == 16


def is_in(loop: str) -> Callable[[Point], bool]:
    return lambda point: point.loop == loop


def reduces_in(loop: str) -> Callable[[Point], bool]:
    return lambda point: point.loop == loop and point.collective != "barrier"


def same_bytes(_: Times, point: Point) -> list[Timing]:
    collective, layout = as_alltoall(point.collective, point.layout)
    return [("gpu", replace(point, collective=collective, layout=layout))]


def no_smaller(times: Times, point: Point) -> list[Timing]:
    return [("gpu", p) for p in times.ladders[replace(point, bytes=0)] if p.bytes >= point.bytes]


def is_neighborhood(point: Point) -> bool:
    return point.collective in NEIGHBORHOODS


def has_stock(framework: bool) -> Callable[[Point], bool]:
    return lambda p: (p.memory in FRAMEWORK_MEMORIES) == framework and stock_can(p.case, p.ranks)


BEST_PEER = Quickest(lambda _, point: on_peers(point))
SAME_BYTES = Quickest(same_bytes)
WITHOUT_US = Quickest(lambda _, point: [("ucx", point)])

TARGETS = (
    Target("jobs", "calls of a job", 1, 0, "best peer", BEST_PEER),
    Target(
        "frameworks", "the same on pool, virtual and arena memory", 1, 0, "best peer", BEST_PEER
    ),
    *(
        Target("stream", f"calls {where}", 1, 0, "NCCL", BEST_PEER, is_in(loop))
        for loop, where in ORDERED_LOOPS.items()
    ),
    Target("halo", "halo", 1.1, 2, "alltoallv or alltoallw", SAME_BYTES, is_neighborhood),
    Target(
        "halo",
        "halo",
        1,
        0,
        "best peer",
        BEST_PEER,
        lambda p: is_neighborhood(p) and stock_can(p.case, p.ranks),
    ),
    Target("sample", "sample", 1.1, 3, "without coll/gpu", WITHOUT_US, has_stock(framework=False)),
    Target(
        "sample",
        "sample on pool, virtual and arena memory",
        1.1,
        3,
        "without coll/gpu",
        WITHOUT_US,
        has_stock(framework=True),
    ),
    Target("growth", "growth: a call", 1 / 0.9, 0, "any larger one", Quickest(no_smaller)),
    Target("main", "six collectives", 1.03, 2.5, "limit", limit, is_steady),
    Target("main", "six collectives", 1.02, 0, "best peer", Times.best_peer, is_steady),
    Target("main", "first call", 1, 0, "50 ms", lambda *_: 50_000, lambda p: not is_steady(p)),
    Target("loop", "kernel and 16 B", 1, 15, "bare barrier", bare_barrier, is_shortest_turn),
    Target(
        "loop",
        "rotating buffers",
        1.1,
        0,
        "best peer",
        Times.best_peer,
        reduces_in("rotating-buffers"),
    ),
    Target(
        "loop", "fresh buffers", 1.1, 0, "best peer", Times.best_peer, reduces_in("fresh-buffers")
    ),
    Target("host", "all-host", 1.05, 0.6, "stock", stock),
    Target("nodes", "two nodes", 1.1, 0, "stock", stock),
    Target(
        "nodes",
        "two nodes, allreduce of 16 MiB",
        0.5,
        0,
        "stock",
        stock,
        lambda p: p.collective == "allreduce" and p.bytes == 16 * MIB,
    ),
    Target("nodes-host", "two nodes, all-host", 1.05, 1, "stock", stock),
    Target("fast-network", "fast network", 1.1, 3, "stock", stock),
    Target(
        "fast-network", "fast network: a call", 1 / 0.9, 0, "any larger one", Quickest(no_smaller)
    ),
    Target(
        "fast-network",
        "fast network, allreduce of 256 MiB",
        1,
        0,
        "the time of sending at 90 GB/s",
        lambda _, p: 2 * (p.ranks - 1) / p.ranks * p.bytes / 90e3,
        lambda p: p.collective == "allreduce" and p.bytes == 256 * MIB,
    ),
    Target("others", "other collectives", 1.15, 5, "limit", limit),
    Target(
        "forms", "nonblocking", 1.05, 3, "blocking", blocking, lambda p: p.form == "nonblocking"
    ),
    Target("forms", "persistent", 1.05, 3, "blocking", blocking, lambda p: p.form == "persistent"),
    Target("layouts", "subarray", 2, 0, "contiguous", contiguous, lambda p: p.layout == "subarray"),
    Target("layouts", "strided", 10, 0, "contiguous", contiguous, lambda p: p.layout == "strided"),
    Target("pool", "pool memory", 1, 0, "best peer", Times.best_peer, lambda p: p.memory == "pool"),
    Target(
        "pool", "pool memory from 16 MiB", 3.5, 0, "zero-copy", zero_copy, is_large_pool_under_mps
    ),
)


def judge(target: Target, times: Times, mps: str) -> tuple[list[Verdict], int]:
    """The verdicts, and the number of points that lack our time or the reference."""
    verdicts, lacking = [], 0
    for point in times.points(target.suite):
        if point.mps != mps or point.setting != "-" or not target.applies(point):
            continue
        measured, reference = times.of("gpu", point), target.reference(times, point)
        if measured is None or not reference:
            lacking += 1
        else:
            verdicts.append(Verdict(point, measured, reference, target.allowed(reference)))
    return verdicts, lacking


def doubtful(times: Times, suite: str, mps: str, reach: float) -> set[Timing]:
    """Both sides of each near miss or near pass, up to `reach` times what is allowed."""
    found: set[Timing] = set()
    for target in TARGETS:
        if target.suite != suite or not isinstance(target.reference, Quickest):
            continue
        for v in judge(target, times, mps)[0]:
            if NEAR * v.allowed < v.measured <= reach * v.allowed:
                found.add(("gpu", v.point))
                found.update(
                    timing
                    for timing in target.reference.timings(times, v.point)
                    if (time := times.of(*timing)) and v.measured > NEAR * target.allowed(time)
                )
    return found


def leads(
    times: Times, mps: str, suite: str = "main", applies: Callable[[Point], bool] = is_steady
) -> list[float]:
    """The best peer's time over ours, at each point of the suite that has both."""
    return [
        peer / ours
        for point in times.points(suite)
        if point.mps == mps
        and applies(point)
        and (peer := times.best_peer(point))
        and (ours := times.of("gpu", point))
    ]
