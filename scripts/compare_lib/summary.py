"""Results as a few lines of text, or as Markdown tables."""

from collections.abc import Callable, Iterable, Iterator
from itertools import product
from statistics import geometric_mean

from .bandwidth import bus_bandwidth
from .cases import DRAWN_LOOPS, ORDERED_LOOPS, Case
from .results import Results
from .suites import ALL_PEERS, MPS_MODES, PEERS, SUITES
from .targets import (
    EXPECTED_LEAD,
    TARGETS,
    Point,
    Quickest,
    Target,
    Times,
    Verdict,
    bare_barrier,
    is_in,
    is_steady,
    judge,
    leads,
    on_peers,
)

NEAR_MISSES = 3
WITH_LEADS = "jobs", "frameworks", "stream", "halo", "main"  # suites set beside the best peer


def size(count: int) -> str:
    for unit, shift in ("GiB", 30), ("MiB", 20), ("KiB", 10):
        if count and count % (1 << shift) == 0:
            return f"{count >> shift} {unit}"
    return f"{count:,} B"


def micros(time: float | None) -> str:
    return "-" if time is None else f"{time:,.{2 if time < 10 else 1 if time < 1000 else 0}f}"


def ratio(top: float | None, bottom: float | None) -> str:
    return f"{top / bottom:.1f}×" if top and bottom else "-"


def marked(verdict: Verdict) -> str:
    return micros(verdict.measured) if verdict.margin >= 0 else f"**{micros(verdict.measured)}**"


def unusual(point: Point) -> Iterator[str]:
    plain = Case(point.collective, point.bytes)
    for name in "form", "memory", "layout", "communicator", "op", "type", "loop":
        if (value := getattr(point, name)) != getattr(plain, name):
            yield f"{value} op" if name == "op" else value


def call(point: Point) -> str:
    details = point.loop.replace("-", " "), point.layout, point.setting
    usual = "after barrier", "after kernel", "contiguous", "-"
    if point.loop in DRAWN_LOOPS:  # their suites mix calls of every kind
        return ", ".join([point.collective, *unusual(point)])
    return ", ".join([point.collective, *(detail for detail in details if detail not in usual)])


def label(point: Point) -> str:
    return f"{call(point)} {size(point.bytes)}"


def table(header: list[str], rows: Iterable[list[str]]) -> Iterator[str]:
    yield "| " + " | ".join(header) + " |"
    yield "|---|" + "--:|" * (len(header) - 1)
    for row in rows:
        yield "| " + " | ".join(row) + " |"
    yield ""


def standings(times: Times) -> Iterator[tuple[Target, str, list[Verdict], str]]:
    """Each target in each mode that has points, with its verdicts and one line about them."""
    for target in TARGETS:
        for mps in MPS_MODES:
            verdicts, lacking = judge(target, times, mps)
            parts = []
            if verdicts:
                least = min(verdicts, key=lambda verdict: verdict.margin)
                met = sum(verdict.margin >= 0 for verdict in verdicts)
                parts.append(f"met at {met} of {len(verdicts)} points")
                parts.append(f"least margin {least.margin:+.1%} ({label(least.point)})")
            if lacking:
                parts.append(f"{lacking} points not judged for want of a time")
            if parts:
                yield target, mps, verdicts, "; ".join(parts)


def contests(suite: str) -> dict[str, Callable[[Point], bool]]:
    """What the suite's leads are over, and at which points."""
    if suite == "stream":
        return {f"NCCL {where}": is_in(loop) for loop, where in ORDERED_LOOPS.items()}
    return {"the best peer" + f" in suite {suite}" * (suite != "main"): is_steady}


def lead_lines(times: Times, *suites: str) -> Iterator[str]:
    for suite in suites or WITH_LEADS:
        for mps, (over, applies) in product(MPS_MODES, contests(suite).items()):
            if ratios := leads(times, mps, suite, applies):
                aim = f" (the aim is about {EXPECTED_LEAD[mps]}×)" if suite == "main" else ""
                yield (
                    f"Lead over {over}, MPS {mps}: {geometric_mean(ratios):.2f}× in"
                    f" the geometric mean of {len(ratios)} points{aim},"
                    f" from {min(ratios):.2f}× to {max(ratios):.2f}×"
                )


def worst_first(target: Target, verdicts: list[Verdict], times: Times) -> list[tuple[Verdict, str]]:
    """The misses of a drawn suite and then the nearest of the rest, each with what it is held to.

    A call of ours that many others miss, as on a ladder of sizes, is there for the worst only.
    """
    assert isinstance(target.reference, Quickest)
    ranked, seen = [], set()
    for v in sorted(verdicts, key=lambda verdict: verdict.margin):
        timings = target.reference.timings(times, v.point)
        stack, other = next(timing for timing in timings if times.of(*timing) == v.reference)
        if stack != "gpu" or (other != v.point and (other, v.point.collective) not in seen):
            seen.add((other, v.point.collective))
            ranked.append((v, label(other) if stack == "gpu" else stack))
    return ranked[: sum(v.margin < 0 for v, _ in ranked) + NEAR_MISSES]


def worst_table(ranked: list[tuple[Verdict, str]]) -> Iterator[str]:
    def row(v: Verdict, against: str) -> list[str]:
        times = marked(v), micros(v.reference), f"{v.measured / v.reference:.2f}×"
        return [label(v.point), *times, against]

    header = ["Call", "coll/gpu", "Reference", "Ratio", "Against"]
    if ranked:
        yield from table(header, (row(*entry) for entry in ranked))


def worst_lines(ranked: list[tuple[Verdict, str]]) -> Iterator[str]:
    for v, against in ranked:
        yield (
            f"  {'MISS' if v.margin < 0 else 'met '} {v.measured / v.reference:5.2f}×"
            f" {label(v.point)}: {micros(v.measured)}; {against}: {micros(v.reference)}"
        )


def loop_turns(times: Times) -> Iterator[tuple[Point, float | None, float | None]]:
    """Each point of the kernel-then-reduce loops, our time, and our time with a bare barrier."""
    for point in times.points("loop"):
        if point.collective != "barrier":
            yield point, times.of("gpu", point), bare_barrier(times, point)


def unjudged(times: Times) -> Iterator[tuple[str, dict[str, dict[int, str]]]]:
    """The suites that have no target: a title, and for each row the cell of each size."""
    for suite in "ranks", "policies", "algorithms", "layouts":
        for mps in MPS_MODES:
            cells: dict[str, dict[int, str]] = {}
            for p in times.points(suite):
                if p.mps == mps:
                    limit = times.of("limit", p)
                    name = call(p) + (f", {p.ranks} ranks" if suite == "ranks" else "")
                    cell = micros(times.of("gpu", p)) + (f" ({micros(limit)})" if limit else "")
                    cells.setdefault(name, {})[p.bytes] = cell
            if cells:
                yield f"Suite {suite}, MPS {mps}" + " (and the limit)" * (suite == "ranks"), cells


def bandwidths(times: Times) -> Iterator[str]:
    def cell(stack: str, point: Point) -> str:
        time = times.of(stack, point)
        return f"{micros(time)} ({bus_bandwidth(point, time):,.2f})" if time else "-"

    for name, suite in SUITES.items():
        if suite.own_gpus and (points := times.points(name)):
            yield f"Suite {name}: µs a call, and in brackets the bus bandwidth in GB/s.\n"
            rows = (
                [
                    p.collective,
                    p.loop,
                    str(p.ranks),
                    size(p.volume),
                    *(cell(s, p) for s in suite.stacks),
                ]
                for p in points
            )
            yield from table(["Call", "Loop", "Ranks", "Size", *suite.stacks], rows)


def heading(results: Results) -> str:
    ranks = " or ".join(map(str, sorted({row.ranks for row in results.rows}))) or "No"
    spread = any(SUITES[row.suite].own_gpus for row in results.rows if row.suite in SUITES)
    where = "" if spread else " on one GPU"
    return f"{'; '.join(results.cards) or 'Unknown card'}. {ranks} ranks{where}; µs a call."


def text(results: Results) -> Iterator[str]:
    times = Times(results.rows)
    yield heading(results)
    for target, mps, verdicts, standing in standings(times):
        yield f"{target}, MPS {mps}: {standing}"
        if SUITES[target.suite].cases:
            yield from worst_lines(worst_first(target, verdicts, times))
            continue
        for v in verdicts:
            if v.margin < 0:
                yield (
                    f"  MISS {label(v.point)}: {micros(v.measured)} > {micros(v.allowed)}"
                    f" ({target.reference_name} {micros(v.reference)})"
                )
    yield from lead_lines(times)
    for point, ours, bare in loop_turns(times):
        peer = times.best_peer(point)
        yield (
            f"Kernel, then {label(point)}, MPS {point.mps}: {micros(ours)}; best peer"
            f" {micros(peer)} ({ratio(peer, ours)}); bare barrier {micros(bare)}"
        )
    for title, cells in unjudged(times):
        yield f"{title}:"
        for name, row in cells.items():
            yield f"  {name}: " + "; ".join(f"{size(count)} {cell}" for count, cell in row.items())
    yield from bandwidths(times)
    for failure in results.failures:
        yield f"FAILED {failure}"


def peer_cells(times: Times, point: Point, peers: tuple[str, ...] = PEERS) -> list[str]:
    lead = ratio(times.best_peer(point), times.of("gpu", point))
    return [*(micros(times.of(*timing)) for timing in on_peers(point) if timing[0] in peers), lead]


def by_size(
    corner: str, cells: dict[str, dict[int, str]], heading: Callable[[int], str] = size
) -> Iterator[str]:
    """A table with a column for each size."""
    sizes = sorted({count for row in cells.values() for count in row})
    rows = ([name, *(row.get(count, "") for count in sizes)] for name, row in cells.items())
    yield from table([corner, *map(heading, sizes)], rows)


def grid(verdicts: list[Verdict]) -> Iterator[str]:
    cells: dict[str, dict[int, str]] = {}
    for v in verdicts:
        cells.setdefault(call(v.point), {})[v.point.bytes] = f"{marked(v)} ({micros(v.reference)})"
    yield from by_size("Call", cells)


def markdown(results: Results) -> Iterator[str]:
    times = Times(results.rows)
    yield heading(results) + "\n"
    found = list(standings(times))
    if found:
        yield "| Target | MPS | Result |\n|---|---|---|"
        yield from (f"| {target} | {mps} | {standing} |" for target, mps, _, standing in found)
        yield ""
    yield from (f"{lead}.\n" for lead in lead_lines(times))

    for target, mps, verdicts, _ in found:
        if verdicts:
            yield f"### {str(target)[0].upper()}{str(target)[1:]}, MPS {mps}\n"
            if SUITES[target.suite].cases:
                yield "The worst first. A miss is bold.\n"
                yield from worst_table(worst_first(target, verdicts, times))
            else:
                yield "coll/gpu, and in brackets the reference. A miss is bold.\n"
                yield from grid(verdicts)

    for suite, mps in product(WITH_LEADS, MPS_MODES):
        points = [p for p in times.points(suite) if p.mps == mps and times.best_peer(p)]
        peers = tuple(stack for stack in SUITES[suite].stacks if stack in ALL_PEERS)
        if points:
            yield f"### Suite {suite} beside the peers, MPS {mps}\n"
            yield from table(
                ["Call", "coll/gpu", *peers, "Lead"],
                (
                    [label(p), micros(times.of("gpu", p)), *peer_cells(times, p, peers)]
                    for p in points
                ),
            )

    if turns := list(loop_turns(times)):
        yield "### A kernel on every rank, then the call\n"
        yield from table(
            ["Call", "MPS", "Bare barrier", "coll/gpu", *PEERS, "Lead"],
            (
                [label(p), p.mps, micros(bare), micros(ours), *peer_cells(times, p)]
                for p, ours, bare in turns
            ),
        )
    for title, cells in unjudged(times):
        yield f"### {title}\n"
        yield from by_size("Call", cells)
    yield from bandwidths(times)
    if results.failures:
        yield "### Failed runs\n"
        yield from (f"- {failure}" for failure in results.failures)
