"""Bus bandwidth, for the suites that have a GPU for each rank."""

from .targets import Point


def bus_factor(collective: str, ranks: int) -> float:
    """As in nccl-tests, so that the figure is that of a link at any number of ranks."""
    if collective in ("bcast", "reduce"):
        return 1
    return (2 if collective == "allreduce" else 1) * (ranks - 1) / ranks


def bus_bandwidth(point: Point, microseconds: float) -> float:
    """In 10⁹ bytes a second."""
    return point.volume * bus_factor(point.collective, point.ranks) / microseconds / 1000
