"""The plots in docs/plots, as SVG files that depend on the results alone."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, StrMethodFormatter

from .results import CompareError
from .suites import MPS_MODES
from .summary import label, size
from .targets import Point, Times, is_steady

# Okabe and Ito's colours, which stay apart for the colour-blind.
BLUE, RED, GREEN, ORANGE = "#0072b2", "#d55e00", "#009e73", "#e69f00"
STACKS: dict[str, dict[str, Any]] = {
    "gpu": {"label": "coll/gpu", "color": BLUE, "marker": "o", "linewidth": 2},
    "limit": {"label": "limit", "color": "black", "linestyle": "--", "linewidth": 1},
    "ob1": {"label": "ob1", "color": ORANGE, "marker": "s", "linewidth": 1},
    "ucx": {"label": "UCX", "color": GREEN, "marker": "^", "linewidth": 1},
    "ucc": {"label": "UCC", "color": RED, "marker": "v", "linewidth": 1},
}
STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "coll/gpu",
    "font.size": 9,
    "font.sans-serif": ["Arial", "DejaVu Sans"],
}


def curve(axes: Axes, times: Times, stack: str, points: list[Point], **style: Any) -> None:
    if known := sorted((p.bytes, time) for p in points if (time := times.of(stack, p))):
        axes.plot(*zip(*known, strict=True), markersize=3.5, **style)


def panels(figure: Figure, points: list[Point]) -> Iterator[tuple[Axes, list[Point]]]:
    """Axes of time against size for each collective, with its points."""
    names = list(dict.fromkeys(point.collective for point in points))
    sizes = sorted({point.bytes for point in points})
    rows = -(-len(names) // 3)
    figure.set_size_inches(9, 0.5 + 2.4 * rows)
    for index, name in enumerate(names):
        axes = figure.add_subplot(rows, 3, index + 1, title=name, xscale="log", yscale="log")
        yield axes, [point for point in points if point.collective == name]
        axes.set_xticks(sizes, [size(count).replace(" ", "\n") for count in sizes])
        axes.minorticks_off()
        axes.set_ylim(bottom=min(axes.get_ylim()[0], 5))
        axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        axes.set_ylabel("" if index % 3 else "µs a call")
        axes.grid(axis="y", color="0.9")


def stacks(figure: Figure, times: Times, mps: str) -> None:
    points = [point for point in times.points("main") if point.mps == mps and is_steady(point)]
    for axes, own in panels(figure, points):
        for stack, style in STACKS.items():
            curve(axes, times, stack, own, **style)
    figure.suptitle(f"MPS {mps}")


def ranks(figure: Figure, times: Times) -> None:
    points = list(filter(is_steady, times.points("ranks")))
    mps = points[0].mps
    counts = sorted({point.ranks for point in points})
    for axes, own in panels(figure, [point for point in points if point.mps == mps]):
        for index, count in enumerate(counts):
            chosen = [point for point in own if point.ranks == count]
            color = (BLUE, GREEN, RED, ORANGE)[index % 4]
            curve(axes, times, "gpu", chosen, color=color, marker="o", label=f"{count} ranks")
            curve(axes, times, "limit", chosen, **STACKS["limit"] | {"color": color, "label": ""})
    figure.suptitle(f"MPS {mps}; the limits are dashed")


def policies(figure: Figure, times: Times) -> None:
    points = [point for point in times.points("policies") if point.setting != "-"]
    largest = max(point.bytes for point in points)
    settings = sorted(dict.fromkeys(p.setting for p in points), key=lambda s: s.split("=")[0])
    calls = {label(p): p for p in (replace(p, setting="-") for p in points if p.bytes == largest)}
    figure.set_size_inches(9, 1.3 + 0.22 * len(settings))
    row = figure.subplots(1, len(calls), sharex=True, sharey=True, squeeze=False)[0]
    for axes, (title, point) in zip(row, calls.items(), strict=True):
        for mps, color, marker in zip(MPS_MODES, (BLUE, ORANGE), "ox", strict=True):
            usual = times.of("gpu", replace(point, mps=mps))
            known = [
                (time / usual, place)
                for place, setting in enumerate(settings)
                if usual and (time := times.of("gpu", replace(point, mps=mps, setting=setting)))
            ]
            if known:
                axes.plot(*zip(*known, strict=True), marker, color=color, label=f"MPS {mps}")
        axes.set(title=title, xlabel="× the defaults' time")
        axes.set_xscale("log", base=2)
        axes.xaxis.set_minor_locator(NullLocator())
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.grid(color="0.9")
    row[0].set_yticks(range(len(settings)), [s.removeprefix("copy_strategy=") for s in settings])
    row[0].invert_yaxis()


PLOTS: dict[str, Callable[[Figure, Times], None]] = {
    "main-off": lambda figure, times: stacks(figure, times, "off"),
    "main-on": lambda figure, times: stacks(figure, times, "on"),
    "ranks": ranks,
    "policies": policies,
}


def draw(path: Path, times: Times, description: str) -> None:
    """Draws the plot that the file's name stands for."""
    if path.stem not in PLOTS:
        raise CompareError(f"the page shows {path.name}, which is no plot of this script")
    path.parent.mkdir(exist_ok=True)
    with matplotlib.rc_context(STYLE):
        figure = Figure(layout="constrained")
        PLOTS[path.stem](figure, times)
        lines = {line.get_label(): line for axes in figure.axes for line in axes.get_lines()}
        named = [line for name, line in lines.items() if not str(name).startswith("_")]
        figure.legend(handles=named, loc="outside lower center", ncols=5, frameon=False)
        figure.savefig(path, metadata={"Date": None, "Description": description})
