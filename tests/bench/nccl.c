/*
 * A stand-in for NCCL on the simulated driver, which takes MPI and CUDA from the program. A call
 * launches a kernel, so it is ordered on its stream and can be captured. The kernel's twin makes
 * MPI calls, so the program must make none until it has waited for the stream.
 */
#include "tests/sim/cuda_sim.h"
#include "tools/bench/nccl_abi.h"

#include <dlfcn.h>
#include <mpi.h>
#include <stdbool.h>

#define DECLARE(result, name, ...) result nccl##name(__VA_ARGS__);
NCCL_FUNCTIONS(DECLARE)

enum {
    MAX_GROUP = 32,
    MAGIC = 42,
    INVALID_USAGE = 5
};

typedef enum kind {
    SEND,
    RECEIVE,
    ALLREDUCE,
    REDUCE,
    REDUCE_SCATTER,
    BROADCAST,
    ALLGATHER
} kind_t;

typedef struct call {
    kind_t kind;
    const void *in;
    void *out;
    size_t count;
    int type, op, peer; /* or root */
} call_t;

typedef struct group {
    call_t calls[MAX_GROUP];
    int count;
} group_t;

struct nccl_comm {
    int ranks, rank;
    CUfunction kernel;
    bool grouping;
    group_t group;
    CUstream stream; /* of the group */
};

static struct nccl_comm world;

static MPI_Datatype mpi_type(int type)
{
    return type == NCCL_INT8      ? MPI_INT8_T
           : type == NCCL_INT32   ? MPI_INT32_T
           : type == NCCL_FLOAT32 ? MPI_FLOAT
                                  : MPI_DOUBLE;
}

static void *view(const cuda_sim_launch_t *launch, const call_t *call, const void *address,
                  bool block_for_each_rank)
{
    int size;
    MPI_Type_size(mpi_type(call->type), &size);
    size_t bytes = call->count * (size_t)size * (size_t)(block_for_each_rank ? world.ranks : 1);
    return address ? launch->memory((uint64_t)address, bytes, (size_t)size) : NULL;
}

static void start(const cuda_sim_launch_t *launch, const call_t *call, MPI_Request *request)
{
    const void *in = view(launch, call, call->in, call->kind == REDUCE_SCATTER);
    void *out = view(launch, call, call->out, call->kind == ALLGATHER);
    const int n = (int)call->count;
    MPI_Datatype type = mpi_type(call->type);
    MPI_Op op = call->op == NCCL_SUM ? MPI_SUM : MPI_MAX;
    MPI_Comm comm = MPI_COMM_WORLD;

    switch (call->kind) {
    case SEND:
        MPI_Isend(in, n, type, call->peer, 0, comm, request);
        break;
    case RECEIVE:
        MPI_Irecv(out, n, type, call->peer, 0, comm, request);
        break;
    case ALLREDUCE:
        MPI_Iallreduce(in == out ? MPI_IN_PLACE : in, out, n, type, op, comm, request);
        break;
    case REDUCE:
        MPI_Ireduce(in, out, n, type, op, call->peer, comm, request);
        break;
    case REDUCE_SCATTER:
        MPI_Ireduce_scatter_block(in, out, n, type, op, comm, request);
        break;
    case BROADCAST:
        MPI_Ibcast(out, n, type, call->peer, comm, request);
        break;
    case ALLGATHER:
        MPI_Iallgather(in, n, type, out, n, type, comm, request);
    }
}

static void run_group(const cuda_sim_launch_t *launch)
{
    const group_t *group = launch->params[0];
    MPI_Request requests[MAX_GROUP];
    for (int i = 0; i < group->count; i++) {
        start(launch, &group->calls[i], &requests[i]);
    }
    MPI_Waitall(group->count, requests, MPI_STATUSES_IGNORE);
}

const cuda_sim_kernel_t cuda_sim_kernel_nccl_group = {run_group, {sizeof(group_t)}};

const char *ncclGetErrorString(int result)
{
    return result == INVALID_USAGE ? "invalid usage" : "error";
}

int ncclGetVersion(int *version)
{
    *version = 20907;
    return 0;
}

int ncclGetUniqueId(nccl_id_t *id)
{
    id->bytes[sizeof id->bytes - 1] = MAGIC;
    return 0;
}

int ncclCommInitRank(nccl_comm_t *comm, int ranks, nccl_id_t id, int rank)
{
    world = (struct nccl_comm){.ranks = ranks, .rank = rank};
    *comm = &world;

    /* The simulator looks for the twin among the program's symbols. */
    Dl_info self;
    CUmodule module;
    bool loaded = dladdr(&world, &self) && dlopen(self.dli_fname, RTLD_NOW | RTLD_GLOBAL) &&
                  cuModuleLoadData(&module, &world) == CUDA_SUCCESS &&
                  cuModuleGetFunction(&world.kernel, module, "nccl_group") == CUDA_SUCCESS;
    return loaded && id.bytes[sizeof id.bytes - 1] == MAGIC ? 0 : INVALID_USAGE;
}

int ncclCommDestroy(nccl_comm_t comm)
{
    return comm == &world ? 0 : INVALID_USAGE;
}

int ncclGroupStart(void)
{
    world.grouping = true;
    return 0;
}

int ncclGroupEnd(void)
{
    void *arguments[] = {&world.group};
    CUresult result =
        cuLaunchKernel(world.kernel, 1, 1, 1, 1, 1, 1, 0, world.stream, arguments, NULL);
    world.grouping = false;
    world.group.count = 0;
    return (int)result;
}

static int add(call_t call, nccl_comm_t comm, CUstream stream)
{
    bool needs_group = call.kind == SEND || call.kind == RECEIVE;
    if (comm != &world || (needs_group && !world.grouping) || world.group.count == MAX_GROUP) {
        return INVALID_USAGE;
    }
    world.group.calls[world.group.count++] = call;
    world.stream = stream;
    return world.grouping ? 0 : ncclGroupEnd();
}

int ncclSend(const void *in, size_t count, int type, int peer, nccl_comm_t comm, CUstream stream)
{
    return add((call_t){SEND, in, NULL, count, type, 0, peer}, comm, stream);
}

int ncclRecv(void *out, size_t count, int type, int peer, nccl_comm_t comm, CUstream stream)
{
    return add((call_t){RECEIVE, NULL, out, count, type, 0, peer}, comm, stream);
}

int ncclAllReduce(const void *in, void *out, size_t count, int type, int op, nccl_comm_t comm,
                  CUstream stream)
{
    return add((call_t){ALLREDUCE, in, out, count, type, op, 0}, comm, stream);
}

int ncclReduce(const void *in, void *out, size_t count, int type, int op, int root,
               nccl_comm_t comm, CUstream stream)
{
    return add((call_t){REDUCE, in, out, count, type, op, root}, comm, stream);
}

int ncclReduceScatter(const void *in, void *out, size_t count, int type, int op, nccl_comm_t comm,
                      CUstream stream)
{
    return add((call_t){REDUCE_SCATTER, in, out, count, type, op, 0}, comm, stream);
}

/* Only in place. */
int ncclBroadcast(const void *in, void *out, size_t count, int type, int root, nccl_comm_t comm,
                  CUstream stream)
{
    return in == out ? add((call_t){BROADCAST, in, out, count, type, 0, root}, comm, stream)
                     : INVALID_USAGE;
}

int ncclAllGather(const void *in, void *out, size_t count, int type, nccl_comm_t comm,
                  CUstream stream)
{
    return add((call_t){ALLGATHER, in, out, count, type, 0, 0}, comm, stream);
}
