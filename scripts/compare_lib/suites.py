"""What each suite runs."""

from dataclasses import dataclass, field

PEERS = ("ob1", "ucx", "ucc")
STACKS = ("limit", "gpu", "stock", *PEERS)
MPS_MODES = ("off", "on")

SIX = "allreduce,bcast,scatter,gather,allgather,alltoall"
OTHERS = (
    "reduce,reduce_scatter,reduce_scatter_block,scan,exscan,reduce_local,"
    "gatherv,scatterv,allgatherv,alltoallv,alltoallw,barrier"
)


@dataclass(frozen=True)
class Suite:
    about: str
    stacks: tuple[str, ...]
    options: dict[str, str]  # of coll-gpu-bench
    peer_options: dict[str, str] = field(default_factory=dict)  # where the peers' differ
    mps_modes: tuple[str, ...] = MPS_MODES
    repeats: int = 1
    bind_to: str = "none"


SUITES = {
    "main": Suite(
        "six collectives against the limit and the peers",
        ("limit", "gpu", *PEERS),
        {"collectives": SIX, "time": "60ms"},
    ),
    "loop": Suite(
        "a kernel on every rank and then an allreduce, beside the peers",
        ("gpu", *PEERS),
        {
            "collectives": "allreduce,barrier",
            "sizes": "16,4k,64k,1m",
            "loops": "after-kernel",
            "time": "200ms",
        },
    ),
    "host": Suite(
        "all-host calls with and without the component",
        ("gpu", "stock"),
        {
            "collectives": SIX,
            "sizes": "16,4k,64k,1m",
            "memory": "host",
            "loops": "after-barrier,back-to-back",
            "time": "20ms",
        },
        mps_modes=("off",),
        repeats=5,
        bind_to="core:overload-allowed",
    ),
    "others": Suite(
        "the other twelve collectives against their limits",
        ("limit", "gpu"),
        {"collectives": OTHERS, "time": "50ms"},
    ),
    "forms": Suite(
        "nonblocking and persistent calls against blocking ones",
        ("gpu",),
        {"collectives": "all", "forms": "all", "time": "25ms"},
    ),
    "layouts": Suite(
        "alltoallw with derived types against contiguous data",
        ("gpu",),
        {"collectives": "alltoallw", "sizes": "16m,64m", "layouts": "all", "time": "100ms"},
    ),
    "pool": Suite(
        "pool memory against the peers and against zero-copy",
        ("gpu", *PEERS),
        {
            # UCC's allgather gives wrong results on pool memory and then hangs, so that comes last.
            "collectives": "allreduce,bcast,scatter,gather,alltoall,allgather",
            "memory": "device,pool",
            "time": "25ms",
        },
        peer_options={"memory": "pool"},
    ),
}
