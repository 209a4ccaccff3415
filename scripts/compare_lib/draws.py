"""The seeded lists of calls that the drawn suites run."""

import math
import random
from collections.abc import Iterator
from dataclasses import dataclass, replace

from .cases import (
    DERIVED_LAYOUTS,
    ELEMENT_BYTES,
    FORMS,
    FRAMEWORK_MEMORIES,
    MOVEMENTS,
    NEIGHBORHOODS,
    ORDERED_LOOPS,
    REDUCTIONS,
    Case,
    cube_edge,
    stock_can,
)

JOB_COLLECTIVES = (
    *("allreduce", "reduce_scatter_block", "allgather", "alltoall", "bcast"),
    "neighbor_alltoall",
)
SMALLEST_JOB = 100  # bytes
JOB_SIZES = 5
MOST_DRAWS = 100  # for each point, as a small space may hold too few
GROWTH = 1.5
LADDERS = (
    *(Case(name, 0) for name in ("allreduce", "bcast", "allgather", "alltoall")),
    Case("neighbor_alltoall", 0),
    Case("allreduce", 0, memory="pool"),
    Case("alltoall", 0, memory="arena"),
    Case("allreduce", 0, memory="managed"),
    Case("bcast", 0, memory="mixed"),
    Case("allreduce", 0, op="user"),
    Case("alltoallw", 0, layout="irregular"),
)


@dataclass(frozen=True)
class Draw:
    seed: int
    ranks: int
    count: int  # of the sample's points
    largest: int  # bytes in a call's largest buffer

    def generator(self, purpose: str) -> random.Random:
        return random.Random(f"{purpose} {self.seed}")


def is_power_of_two(number: int) -> bool:
    return number & (number - 1) == 0


def sized(case: Case, volume: float, ranks: int) -> Case:
    """The case with about so many bytes in its largest buffer, in blocks that suit its layout."""
    element, block = ELEMENT_BYTES[case.type], int(volume) // case.blocks(ranks)
    unit = element
    if case.layout.endswith("subarray"):  # with fewer factors of two, its rows would be shorter
        unit *= cube_edge(block // element) ** 2
    elif case.layout == "strided":
        unit = 8
    elif case.layout == "padded" and block > 128:
        unit = 128
    units = max(block // unit, 1)
    while is_power_of_two(units) and units > 1:
        units += 1
    return replace(case, bytes=units * unit)


def any_case(draw: Draw, generator: random.Random) -> Case:
    def usually(usual: str, others: tuple[str, ...], chance: float) -> str:
        return generator.choice(others) if others and generator.random() < chance else usual

    # Reductions come twice, as the reference lacks most of their forms.
    name = generator.choice([*REDUCTIONS, *REDUCTIONS, *MOVEMENTS, *NEIGHBORHOODS])
    layouts = DERIVED_LAYOUTS if name.endswith("alltoallw") else ("uneven",) * (name == "alltoallv")
    halves = draw.ranks > 1 and name not in (*NEIGHBORHOODS, "scan", "exscan")
    halves &= draw.ranks % 2 == 0 or not name.startswith("reduce_scatter")
    case = Case(
        name,
        0,
        form=usually("blocking", FORMS[1:], 0.5),
        memory=usually("device", (*FRAMEWORK_MEMORIES, "managed", "mixed"), 0.65),
        layout=usually("contiguous", layouts, 0.7),
        communicator=usually("world", ("inter",) * halves, 0.2),
        op=usually("sum", ("user",) * (name in REDUCTIONS), 0.3),
        type=usually("float", tuple(ELEMENT_BYTES)[1:], 0.6),
    )
    least = 4 * case.blocks(draw.ranks)
    volume = math.exp(generator.uniform(math.log(least), math.log(max(draw.largest, least))))
    return sized(case, volume, draw.ranks)


def sample(draw: Draw) -> list[Case]:
    """Draws until `count` calls have a reference. Those between them are timed and checked too."""
    generator = draw.generator("sample")
    cases: dict[Case, None] = {}
    judged = 0
    for _ in range(MOST_DRAWS * draw.count):
        if judged == draw.count:
            break
        case = any_case(draw, generator)
        if case not in cases and not is_power_of_two(case.bytes):
            cases[case] = None
            judged += stock_can(case, draw.ranks)
    return list(cases)


def job_volumes(draw: Draw) -> list[int]:
    """Sizes that every collective can split into whole floats, a little below even steps."""
    generator, unit = draw.generator("jobs"), 4 * math.lcm(draw.ranks, 2)
    volumes = []
    for step in range(JOB_SIZES):
        even = SMALLEST_JOB * (draw.largest / SMALLEST_JOB) ** (step / (JOB_SIZES - 1))
        units = max(int(even * generator.uniform(0.85, 1)) // unit, 3)
        volumes.append(unit * (units + is_power_of_two(units)))
    return list(dict.fromkeys(volumes))


def jobs_on(draw: Draw, *memories: str) -> list[Case]:
    return [
        Case(name, volume // Case(name, 0).blocks(draw.ranks), memory=memory)
        for memory in memories
        for name in JOB_COLLECTIVES
        for volume in job_volumes(draw)
    ]


def jobs(draw: Draw) -> list[Case]:
    return jobs_on(draw, "device")


def framework_jobs(draw: Draw) -> list[Case]:
    return jobs_on(draw, *FRAMEWORK_MEMORIES)


def ordered_jobs(draw: Draw) -> list[Case]:
    return [replace(case, loop=loop) for loop in ORDERED_LOOPS for case in jobs(draw)]


def links(draw: Draw) -> list[Case]:
    """The collectives of nccl-tests, from 1 KiB up in steps of 16 times."""
    names = "allreduce", "reduce_scatter_block", "allgather", "alltoall", "bcast", "reduce"
    volumes = [1 << power for power in range(10, draw.largest.bit_length(), 4)]
    cases = (
        Case(name, max(volume // Case(name, 0).blocks(draw.ranks) // 16, 1) * 16, loop=loop)
        for loop in ("back-to-back", "stream")
        for name in names
        for volume in volumes
    )
    return list(dict.fromkeys(cases))


def as_alltoall(collective: str, layout: str) -> tuple[str, str]:
    """The collective and the layout that move the same bytes as a neighborhood call."""
    name = "alltoallw" if collective.endswith("alltoallw") else "alltoallv"
    return name, "halo-subarray" if layout == "subarray" else "halo"


def halo(draw: Draw) -> list[Case]:
    calls = [*((name, "contiguous") for name in NEIGHBORHOODS), ("neighbor_alltoallw", "subarray")]
    calls += dict.fromkeys(as_alltoall(*call) for call in calls)
    return [
        sized(Case(name, 0, form, layout=layout), volume, draw.ranks)
        for volume in job_volumes(draw)
        for form in FORMS
        for name, layout in calls
    ]


def rungs(generator: random.Random, largest: int) -> Iterator[int]:
    """Whole 16-byte words, so that no size is quicker for the alignment of its blocks alone."""
    size = generator.uniform(16, 16 * GROWTH)
    while size <= largest:
        yield int(size) // 16 * 16
        size *= GROWTH
    for power in range(6, largest.bit_length()):  # where bins and limits lie
        yield (1 << power) - 16
        yield (1 << power) + 16


def growth(draw: Draw) -> list[Case]:
    generator = draw.generator("growth")
    return [
        replace(case, bytes=size)
        for case in LADDERS
        for size in sorted(set(rungs(generator, draw.largest // case.blocks(draw.ranks))))
    ]
