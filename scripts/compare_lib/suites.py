"""What each suite runs."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from . import draws
from .cases import Case

PEERS = ("ob1", "ucx", "ucc")  # which run on the peers' Open MPI
ALL_PEERS = (*PEERS, "nccl")
STACKS = ("limit", "gpu", "stock", *ALL_PEERS)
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
    stack_options: dict[str, dict[str, str]] = field(default_factory=dict)  # where one's differ
    optional: tuple[str, ...] = ()  # stacks that run only if --stacks names them
    ranks: tuple[int, ...] = (4,)
    first_call: bool = False
    timeout: int = 60  # seconds for a run
    mps_modes: tuple[str, ...] = MPS_MODES
    repeats: int = 1
    bind_to: str = "none"
    two_nodes: bool = False  # of one machine, which needs a build for a CUDA-aware Open MPI 5
    fast_network: bool = False  # each rank pretends to be a node, which needs that build too
    own_gpus: bool = False  # each rank has one
    cluster: bool = False  # the nodes are those that mpirun is given
    largest: int = 50_000_000  # bytes in a drawn call's buffers
    stall: int = 4  # seconds after which a drawn call counts as hung
    remeasuring: dict[str, str] = field(default_factory=dict)  # options for its close calls
    cases: Callable[[draws.Draw], list[Case]] | None = None  # in place of lists in the options

    @property
    def is_apart(self) -> bool:
        """Whether it needs more than one GPU and any build, so that `all` leaves it out."""
        return self.two_nodes or self.fast_network or self.own_gpus


ON_OWN_GPUS = Suite(
    "one rank on each GPU of this machine, as bus bandwidth, against UCX, UCC and NCCL",
    ("gpu", "ucx", "ucc", "nccl"),
    {"time": "50ms"},
    timeout=900,
    mps_modes=("off",),
    own_gpus=True,
    largest=1 << 30,
    stall=60,
    cases=draws.links,
)

SUITES = {
    "jobs": Suite(
        "six collectives as jobs call them, against the peers and NCCL",
        ("gpu", *ALL_PEERS),
        {"time": "20ms"},
        cases=draws.jobs,
    ),
    "frameworks": Suite(
        "the same on pool, virtual and arena memory",
        ("gpu", *ALL_PEERS),
        {"time": "10ms"},
        cases=draws.framework_jobs,
    ),
    "stream": Suite(
        "the calls of `jobs` in stream order, and in a graph, against NCCL",
        ("gpu", "nccl"),
        {"time": "20ms"},
        mps_modes=("on",),
        cases=draws.ordered_jobs,
    ),
    "halo": Suite(
        "neighborhood calls against the alltoallv or alltoallw of the same bytes, and the peers",
        ("gpu", *ALL_PEERS),
        {"time": "8ms"},
        optional=("ob1",),
        cases=draws.halo,
    ),
    "sample": Suite(
        "random calls of every kind against the same Open MPI without the component",
        ("gpu", *ALL_PEERS),
        {"time": "5ms"},
        remeasuring={"time": "32ms"},
        optional=("ob1", "ucc", "nccl"),
        timeout=120,
        cases=draws.sample,
    ),
    "growth": Suite(
        "ladders of sizes, on which no call may get much quicker",
        ("gpu",),
        {"time": "4ms"},
        remeasuring={"time": "32ms"},
        timeout=120,
        cases=draws.growth,
    ),
    "main": Suite(
        "six collectives against the limit and the peers",
        ("limit", "gpu", *PEERS),
        {"collectives": SIX, "time": "60ms"},
        first_call=True,
        repeats=3,
    ),
    "loop": Suite(
        "a kernel on every rank and then an allreduce, on the same, rotating and fresh buffers",
        ("gpu", *PEERS),
        {
            "collectives": "allreduce,barrier",
            "sizes": "16,4k,64k,1m",
            "loops": "after-kernel,rotating-buffers,fresh-buffers",
            "time": "100ms",
        },
        timeout=30,
    ),
    "host": Suite(
        "all-host calls with and without the component",
        ("gpu", "stock"),
        {
            "collectives": SIX,
            "sizes": "16,256,4k,64k,1m",
            "memory": "host",
            "loops": "after-barrier,back-to-back",
            "time": "20ms",
        },
        mps_modes=("off",),
        repeats=9,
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
        {"collectives": f"{SIX},{OTHERS}", "forms": "all", "time": "25ms"},
    ),
    "layouts": Suite(
        "alltoallw with derived types against contiguous data, and coalescing on and off",
        ("gpu",),
        {
            "collectives": "alltoallw",
            "sizes": "16m,64m",
            "layouts": "contiguous,subarray,strided,padded",
            "vary": "coalesce",
            "time": "30ms",
        },
    ),
    "pool": Suite(
        "pool memory against the peers and against zero-copy",
        ("gpu", *PEERS),
        {"collectives": SIX, "memory": "device,pool", "time": "25ms"},
        stack_options={
            "ob1": {"memory": "pool"},
            "ucx": {"memory": "pool"},
            # UCC's allgather gives wrong results on pool memory, and then hangs.
            "ucc": {"memory": "pool", "collectives": SIX.replace("allgather,", "")},
        },
    ),
    "ranks": Suite(
        "2, 8 and 16 ranks against the limit; the peers too if --stacks names them",
        ("limit", "gpu", *PEERS),
        {"collectives": SIX, "sizes": "16,64k,1m,16m", "time": "20ms"},
        optional=PEERS,
        ranks=(2, 8, 16),
        first_call=True,
    ),
    "policies": Suite(
        "every copy strategy and grid mapping, and coalescing on and off",
        ("gpu",),
        {
            "collectives": "allreduce,alltoallv",
            "layouts": "contiguous,uneven",
            "sizes": "4k,1m,16m",
            "vary": "copy_strategy,grid_mapping,coalesce",
            "time": "10ms",
        },
    ),
    "algorithms": Suite(
        "every algorithm of the six collectives",
        ("gpu",),
        {"collectives": SIX, "sizes": "4k,1m,16m", "vary": "algorithm", "time": "10ms"},
    ),
    "nodes": Suite(
        "two nodes over UCX and TCP, against the same Open MPI without the component",
        ("gpu", "stock"),
        {"collectives": SIX, "sizes": "16,4k,64k,1m,16m", "time": "40ms"},
        timeout=120,
        mps_modes=("on",),
        two_nodes=True,
    ),
    "nodes-host": Suite(
        "the same for short all-host calls",
        ("gpu", "stock"),
        {"collectives": SIX, "sizes": "16,4k", "memory": "host", "time": "40ms"},
        mps_modes=("off",),
        repeats=7,
        two_nodes=True,
    ),
    "fast-network": Suite(
        "each rank as a node, with UCX's copies on the GPU for a network that is never the limit",
        ("gpu", "stock"),
        {
            "collectives": f"{SIX},reduce,reduce_scatter_block",
            "sizes": "16k,17k,32k,64k,65k,128k,256k,257k,512k,1m,2m,4m,8m,16m,64m,256m",
            "time": "10ms",
        },
        mps_modes=("on",),
        fast_network=True,
    ),
    "gpus": ON_OWN_GPUS,
    "cluster": replace(ON_OWN_GPUS, about="the same on several nodes", cluster=True),
}
