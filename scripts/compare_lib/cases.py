"""A call as coll-gpu-bench's --points takes it, and which stacks can make it."""

from dataclasses import astuple, dataclass

REDUCTIONS = ("allreduce", "reduce", "reduce_scatter", "reduce_scatter_block", "scan", "exscan")
MOVEMENTS = (
    *("bcast", "scatter", "gather", "allgather", "alltoall"),
    *("gatherv", "scatterv", "allgatherv", "alltoallv", "alltoallw"),
)
NEIGHBORHOODS = tuple(
    f"neighbor_{name}" for name in ("allgather", "allgatherv", "alltoall", "alltoallv", "alltoallw")
)
ORDERED_LOOPS = {"stream": "on a stream", "graph": "in a graph"}
DRAWN_LOOPS = ("job", *ORDERED_LOOPS)
FORMS = ("blocking", "nonblocking", "persistent")
ELEMENT_BYTES = {"float": 4, "double": 8, "int32": 4, "int8": 1}
FRAMEWORK_MEMORIES = ("pool", "virtual", "arena")
DERIVED_LAYOUTS = ("subarray", "strided", "padded", "irregular")

# Open MPI packs device memory with a copy for each piece. Without MPS each can cost a turn on the
# GPU, so a call of many more pieces would take seconds.
MOST_STOCK_PIECES = 256


@dataclass(frozen=True)
class Case:
    collective: str
    bytes: int  # of one block
    form: str = "blocking"
    memory: str = "device"
    layout: str = "contiguous"
    communicator: str = "world"
    op: str = "sum"
    type: str = "float"
    loop: str = "job"

    def __str__(self) -> str:
        return " ".join(map(str, astuple(self)))

    def blocks(self, ranks: int) -> int:
        """How many blocks the call's largest buffer holds."""
        if self.collective in ("allreduce", "bcast", "reduce", "scan", "exscan"):
            return 1
        if self.collective in NEIGHBORHOODS or self.layout.startswith("halo"):
            return 2 if ranks > 2 else 1
        return (ranks + 1) // 2 if self.communicator == "inter" else ranks

    def pieces(self, ranks: int) -> int:
        """Roughly how many separate runs of bytes that buffer holds."""
        element = ELEMENT_BYTES[self.type]
        piece = {"strided": 8, "irregular": 32, "padded": 128}.get(self.layout, self.bytes)
        if self.layout.endswith("subarray"):
            piece = cube_edge(self.bytes // element) * element
        return self.blocks(ranks) * -(-self.bytes // piece)


def cube_edge(elements: int) -> int:
    """The longest row, a power of two, that a near-cubic block of about this size can have."""
    return 1 << (max(elements, 1).bit_length() - 1) // 3


def stock_can(case: Case, ranks: int) -> bool:
    """Open MPI 5.0 reduces on the CPU, and only coll/cuda's calls copy device data there."""
    if case.collective in REDUCTIONS and case.memory != "managed":
        return case.collective != "reduce_scatter" and case.form == "blocking"
    return case.pieces(ranks) <= MOST_STOCK_PIECES


def ucc_can(case: Case, ranks: int) -> bool:
    """It hangs when only the root has host memory, and its allgather fails without cudaMalloc."""
    unmappable = case.memory in ("pool", "virtual", "managed")
    if case.memory == "mixed" or (unmappable and case.collective in ("allgather", "allgatherv")):
        return False
    return stock_can(case, ranks)


def nccl_can(case: Case, _ranks: int) -> bool:
    return (
        (case.form, case.communicator, case.op) == ("blocking", "world", "sum")
        and case.collective not in ("scan", "exscan")
        and case.memory != "mixed"
        and case.layout not in DERIVED_LAYOUTS
    )


def runs_on(stack: str, case: Case, ranks: int) -> bool:
    """The halo layouts are only coll/gpu's own reference, so no peer's time goes to them."""
    can = {"nccl": nccl_can, "ucc": ucc_can}.get(stack, stock_can)
    if case.loop in ORDERED_LOOPS and stack not in ("gpu", "nccl"):
        return False
    return stack == "gpu" or (not case.layout.startswith("halo") and can(case, ranks))
