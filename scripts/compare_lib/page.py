"""The generated regions of the pages that show figures, each between two comments that name it."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from statistics import geometric_mean

from .cases import DRAWN_LOOPS, ORDERED_LOOPS
from .results import CompareError, Results
from .suites import MPS_MODES
from .summary import (
    by_size,
    call,
    label,
    lead_lines,
    micros,
    ratio,
    size,
    standings,
    table,
    worst_first,
    worst_table,
)
from .targets import (
    MIB,
    SAME_BYTES,
    Point,
    Times,
    is_neighborhood,
    is_steady,
    leads,
    limit,
    on_peers,
    stock,
)

REGION = re.compile(r"(<!-- begin (\S+) -->\n).*?(<!-- end \2 -->)", re.DOTALL)
Lines = Iterator[str]
Reference = Callable[[Times, Point], float | None]
RANKED = "sample", "growth"  # suites whose own regions list their misses
HEADLINE_CALLS = {"allreduce": "Allreduce", "neighbor_alltoall": "Halo exchange"}
PEER_NAMES = {"ob1": "ob1", "ucx": "UCX", "ucc": "UCC", "nccl": "NCCL"}
HEADLINE_SIZES = 16, MIB, 256 * MIB


def plot(name: str, about: str) -> str:
    return f"![{about}](../plots/{name}.svg)\n"


def plots_in(page: str) -> list[str]:
    return re.findall(r"\]\((?:\.\.|docs)/plots/([\w-]+\.svg)\)", page)


def plain(text: str) -> str:
    """Text from the CSV's comments, which must not act as Markdown."""
    return re.sub(r"([\\`*_\[\]<>|])", r"\\\1", text)


def beside(times: Times, point: Point, *references: Reference) -> str:
    ours = times.of("gpu", point)
    others = (micros(reference(times, point)) for reference in references)
    return " / ".join([f"**{micros(ours)}**" if ours else "-", *others])


def in_both_modes(times: Times, point: Point) -> str:
    return " / ".join(micros(times.of("gpu", replace(point, mps=mps))) for mps in MPS_MODES)


def column(point: Point) -> int:
    """Drawn calls of one volume differ in their blocks, so two digits of that name their column."""
    return int(float(f"{point.volume:.2g}")) if point.loop in DRAWN_LOOPS else point.bytes


def rough_size(count: int) -> str:
    for unit, factor in ("MB", 10**6), ("kB", 10**3):
        if count >= factor:
            return f"{count / factor:g} {unit}"
    return f"{count} B"


def grid(
    corner: str,
    points: Iterable[Point],
    cell: Callable[[Point], str],
    row: Callable[[Point], str] = call,
) -> Lines:
    cells: dict[str, dict[int, str]] = {}
    heading = size
    for point in points:
        heading = rough_size if point.loop in DRAWN_LOOPS else size
        cells.setdefault(row(point), {})[column(point)] = cell(point)
    if cells:
        yield from by_size(corner, cells, heading)


def grids(
    times: Times,
    points: list[Point],
    *references: Reference,
    row: Callable[[Point], str] = call,
) -> Lines:
    """A table for each MPS mode, of our time beside the references."""
    for mps in MPS_MODES:
        chosen = (point for point in points if point.mps == mps)
        yield from grid(f"MPS {mps}", chosen, lambda p: beside(times, p, *references), row)


def allreduces(times: Times, suite: str) -> list[Point]:
    """The suite's allreduces of the headline's sizes, each once for both MPS modes."""
    points = (replace(point, mps="off") for point in times.points(suite))
    return [
        point
        for point in dict.fromkeys(points)
        if point.collective == "allreduce" and point.bytes in HEADLINE_SIZES
    ]


def lead_table(times: Times, titles: dict[str, str]) -> Lines:
    def overall(suite: str, mps: str) -> str:
        ratios = leads(times, mps, suite)
        return ratio(geometric_mean(ratios), 1) if ratios else "-"

    rows = (
        [title, *(overall(suite, mps) for mps in MPS_MODES)]
        for suite, title in titles.items()
        if times.points(suite)
    )
    if any(map(times.points, titles)):
        header = ["Lead over the best peer, in the geometric mean", "Without MPS", "Under MPS"]
        yield from table(header, rows)


def headline(times: Times) -> Lines:
    """The allreduce and the halo exchange of a job, at every other size."""

    def cells(point: Point) -> Iterator[str]:
        for mps in MPS_MODES:
            moded = replace(point, mps=mps)
            timed = [(time, s) for s, p in on_peers(moded) if (time := times.of(s, p))]
            yield micros(times.of("gpu", moded))
            yield f"{micros(min(timed)[0])} ({PEER_NAMES[min(timed)[1]]})" if timed else "-"

    points = dict.fromkeys(replace(point, mps="off") for point in times.points("jobs"))
    rows = [
        [f"{title}, {rough_size(column(point))}", *cells(point)]
        for name, title in HEADLINE_CALLS.items()
        for point in sorted((p for p in points if p.collective == name), key=column)[::2]
    ]
    if rows:
        header = ["coll/gpu", "Best peer", "coll/gpu under MPS", "Best peer under MPS"]
        yield from table(["A kernel, its wait and the call", *header], rows)


def idle(times: Times) -> Lines:
    def row(point: Point) -> list[str]:
        peers = (times.best_peer(replace(point, mps=mps)) for mps in MPS_MODES)
        found = times.of("gpu", point), limit(times, point), *peers
        return [size(point.bytes), *map(micros, found)]

    if points := list(filter(is_steady, allreduces(times, "main"))):
        header = ["Allreduce of floats", "coll/gpu", "Limit", "Best peer", "Best peer under MPS"]
        yield from table(header, map(row, points))


def gains(times: Times) -> Lines:
    yield from lead_table(
        times, {"jobs": "`cudaMalloc` memory", "frameworks": "Pool, virtual and arena memory"}
    )


def idle_gains(times: Times) -> Lines:
    yield from lead_table(times, {"main": "Six collectives at six sizes"})


def in_order(times: Times) -> Lines:
    """The allreduce in stream order, at every other size."""

    def cells(point: Point) -> Iterator[str]:
        for loop in ORDERED_LOOPS:
            looped = replace(point, loop=loop)
            yield from map(micros, (times.of("gpu", looped), times.best_peer(looped)))

    points = {column(p): p for p in times.points("stream") if p.collective == "allreduce"}
    rows = [[rough_size(size), *cells(points[size])] for size in sorted(points)[::2]]
    if rows:
        header = [name for where in ORDERED_LOOPS.values() for name in (where.capitalize(), "NCCL")]
        yield from table(["A kernel and an allreduce", *header], rows)


def costs(times: Times) -> Lines:
    cases: dict[str, tuple[str, Callable[[Point], bool]]] = {
        "Blocking, on `cudaMalloc` memory": ("main", is_steady),
        "Nonblocking": ("forms", lambda p: p.form == "nonblocking"),
        "On pool memory": ("pool", lambda p: p.memory == "pool"),
        "With a kernel on every rank": ("loop", lambda p: p.loop == "after-kernel"),
        "The same, allocating new buffers": ("loop", lambda p: p.loop == "fresh-buffers"),
        "A process's first call": ("main", lambda p: not is_steady(p)),
    }
    names = {
        point: name
        for name, (suite, applies) in cases.items()
        for point in filter(applies, allreduces(times, suite))
    }
    yield from grid("Allreduce", names, lambda p: in_both_modes(times, p), names.__getitem__)


def targets(times: Times) -> Lines:
    met = {
        (target, mps): f"{sum(v.margin >= 0 for v in verdicts)} of {len(verdicts)}"
        for target, mps, verdicts, _ in standings(times)
        if verdicts
    }
    measured = dict.fromkeys(target for target, _ in met)
    rows = ([str(t), *(met.get((t, mps), "-") for mps in MPS_MODES)] for t in measured)
    yield from table(["Points that meet the target", *(f"MPS {mps}" for mps in MPS_MODES)], rows)


def beside_peers(times: Times, suite: str) -> Lines:
    yield from (f"{line}.\n" for line in lead_lines(times, suite))
    yield from grids(times, times.points(suite), Times.best_peer)


def jobs(times: Times) -> Lines:
    yield from beside_peers(times, "jobs")


def frameworks(times: Times) -> Lines:
    yield from beside_peers(times, "frameworks")


def stream(times: Times) -> Lines:
    yield from (f"{line}.\n" for line in lead_lines(times, "stream"))
    for loop, where in ORDERED_LOOPS.items():
        yield from grid(
            where.capitalize(),
            (point for point in times.points("stream") if point.loop == loop),
            lambda point: beside(times, point, Times.best_peer),
            lambda point: point.collective,
        )


def halo(times: Times) -> Lines:
    points = [p for p in times.points("halo") if is_neighborhood(p) and p.form == "blocking"]
    yield from (f"{line}.\n" for line in lead_lines(times, "halo"))
    for subarray in False, True:  # whose sizes are rounded to whole planes
        chosen = [point for point in points if (point.layout == "subarray") == subarray]
        yield from grids(times, chosen, SAME_BYTES, Times.best_peer)


def worst(times: Times, suite: str) -> Lines:
    for target, mps, verdicts, standing in standings(times):
        if target.suite == suite and verdicts:
            yield f"**{target}, MPS {mps}:** {standing}.\n"
            yield from worst_table(worst_first(target, verdicts, times))


def sample(times: Times) -> Lines:
    yield from worst(times, "sample")


def growth(times: Times) -> Lines:
    yield from worst(times, "growth")


def six(times: Times) -> Lines:
    points = list(filter(is_steady, times.points("main")))
    yield from (f"{line}.\n" for line in lead_lines(times, "main"))
    for mps in MPS_MODES:
        if chosen := [point for point in points if point.mps == mps]:
            yield plot(f"main-{mps}", f"Time against size, MPS {mps}")
            yield from grids(times, chosen, limit, Times.best_peer)


def loops(times: Times) -> Lines:
    for mps in MPS_MODES:
        points = [point for point in times.points("loop") if point.mps == mps]
        for line in grids(times, points, Times.best_peer, row=lambda point: point.loop):
            yield line.replace("| 0 B |", "| Barrier |")


def first_call(times: Times) -> Lines:
    firsts = [p for p in times.points("main") + times.points("ranks") if not is_steady(p)]
    cells = {(p.mps, p.ranks): beside(times, p, Times.best_peer) for p in firsts}
    if counts := sorted({point.ranks for point in firsts}):
        rows = ([f"MPS {mps}", *(cells.get((mps, n), "") for n in counts)] for mps in MPS_MODES)
        yield from table(["", *(f"{count} ranks" for count in counts)], rows)


def ranks(times: Times) -> Lines:
    if points := list(filter(is_steady, times.points("ranks"))):
        peers = [Times.best_peer] if any(map(times.best_peer, points)) else []
        yield plot("ranks", "Time against size for each number of ranks")
        yield from grids(times, points, limit, *peers, row=lambda p: f"{call(p)}, {p.ranks} ranks")


def policies(times: Times) -> Lines:
    points = [point for point in times.points("policies") if point.setting != "-"]
    if not points:
        return
    points = [point for point in points if point.mps == points[0].mps]
    columns = dict.fromkeys(replace(point, setting="-") for point in points)
    rows = (
        [f"`{setting}`", *(micros(times.of("gpu", replace(p, setting=setting))) for p in columns)]
        for setting in sorted(
            dict.fromkeys(p.setting for p in points), key=lambda s: s.split("=")[0]
        )
    )
    yield plot("policies", "Each policy's time over that of the defaults")
    yield from table([f"MPS {points[0].mps}", *map(label, columns)], rows)


def algorithms(times: Times) -> Lines:
    def row(point: Point) -> str:
        return f"{point.collective} `{point.setting.partition('=')[2]}`"

    points = (point for point in times.points("algorithms") if point.setting != "-")
    yield from grid("Algorithm", points, lambda point: in_both_modes(times, point), row)


def host(times: Times) -> Lines:
    yield from grids(times, sorted(times.points("host"), key=lambda point: point.loop), stock)


def others(times: Times) -> Lines:
    points = [point for point in times.points("others") if point.bytes]
    yield from grids(times, [point for point in points if point.mps == points[0].mps], limit)


def layouts(times: Times) -> Lines:
    yield from grid("Call", times.points("layouts"), lambda point: in_both_modes(times, point))


def pool(times: Times) -> Lines:
    yield from grids(
        times, [p for p in times.points("pool") if p.memory == "pool"], Times.best_peer
    )


def nodes(times: Times) -> Lines:
    yield from grids(times, times.points("nodes"), stock)
    yield from grid("Host buffers", times.points("nodes-host"), lambda p: beside(times, p, stock))


def pairs(found: Iterable[tuple[Point, float, float]]) -> str:
    """Each call once, with its sizes and their two times."""
    sizes: dict[str, list[str]] = {}
    for point, ours, theirs in found:
        name = call(point) + (f", {point.ranks} ranks" if point.suite == "ranks" else "")
        both = f"{ours:.2f} / {theirs:.2f}" if ours < 1000 else f"{micros(ours)} / {micros(theirs)}"
        sizes.setdefault(name, []).append(f"{size(point.bytes)} ({both})")
    return "; ".join(f"{name} {', '.join(entries)}" for name, entries in sizes.items())


def misses(times: Times) -> Lines:
    lines = [
        f"- **{target}, MPS {mps}:** {missed}"
        for target, mps, verdicts, _ in standings(times)
        if target.suite not in RANKED
        and (missed := pairs((v.point, v.measured, v.allowed) for v in verdicts if v.margin < 0))
    ]
    yield from lines or ["None."]


def losses(times: Times) -> Lines:
    lost: dict[str, list[tuple[Point, float, float]]] = {}
    for point in times.samples:
        ours, peer = times.of("gpu", point), times.best_peer(point)
        if ours and peer and ours > peer and point.suite not in RANKED:
            lost.setdefault(f"Suite {point.suite}, MPS {point.mps}", []).append((point, ours, peer))
    yield from [f"- **{where}:** {pairs(found)}" for where, found in lost.items()] or ["None."]


def failures(results: Results) -> Lines:
    unsound = Counter(
        f"{row.suite} {row.stack}, MPS {row.mps}: left out as {row.check}"
        for row in results.rows
        if row.check not in ("ok", "UNUSED")
    )
    lines = [*results.failures, *(f"{why}: {count} points" for why, count in unsound.items())]
    yield from [f"- {plain(line)}" for line in lines] or ["None."]


def fill(pages: list[str], results: Results) -> list[str]:
    """The pages with each region made anew. All else stays as it is."""
    times = Times(results.rows)
    brief = headline, gains, idle, idle_gains, in_order, costs
    full = targets, six, loops, first_call, ranks, policies, algorithms, host, others, layouts
    drawn = jobs, frameworks, stream, halo, sample, growth
    makers = *brief, *drawn, *full, pool, nodes, misses, losses
    regions = {make.__name__: list(make(times)) for make in makers}
    regions["card"] = [f"GPU and driver: {plain('; '.join(results.cards) or 'unknown')}."]
    regions["failures"] = list(failures(results))

    found = {match[2] for page in pages for match in REGION.finditer(page)}
    if odd := sorted(found.symmetric_difference(regions)):
        raise CompareError(f"these regions are unknown, or on no page: {', '.join(odd)}")

    def made(match: re.Match[str]) -> str:
        text = "\n".join(regions[match[2]]).strip() or "Not measured."
        return f"{match[1]}\n{text}\n\n{match[3]}"

    return [REGION.sub(made, page) for page in pages]
