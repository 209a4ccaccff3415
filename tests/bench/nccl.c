/*
 * A stand-in for NCCL on the simulated driver, which takes MPI and CUDA from the benchmark. Data
 * goes through the host. Results are queued on the stream, so a caller that does not wait is
 * caught.
 */
#include "tools/bench/nccl_abi.h"

#include <mpi.h>
#include <stdlib.h>
#include <string.h>

#define DECLARE(result, name, ...) result nccl##name(__VA_ARGS__);
NCCL_FUNCTIONS(DECLARE)

enum {
    MAX_GROUP = 32,
    MAGIC = 42,
    INVALID_USAGE = 5
};

typedef struct transfer {
    void *host, *destination; /* NULL for a send */
    size_t bytes;
    CUstream stream;
} transfer_t;

struct nccl_comm {
    int ranks, rank;
};

static struct nccl_comm world;
static transfer_t transfers[MAX_GROUP];
static MPI_Request requests[MAX_GROUP];
static int grouped = -1; /* outside a group */

static MPI_Datatype mpi_type(int type)
{
    return type == NCCL_INT8      ? MPI_INT8_T
           : type == NCCL_INT32   ? MPI_INT32_T
           : type == NCCL_FLOAT32 ? MPI_FLOAT
                                  : MPI_DOUBLE;
}

static size_t bytes_of(size_t count, int type)
{
    int size;
    MPI_Type_size(mpi_type(type), &size);
    return count * (size_t)size;
}

static void *download(const void *device, size_t bytes, size_t room)
{
    void *host = malloc(room);
    cuMemcpy((CUdeviceptr)host, (CUdeviceptr)device, bytes);
    return host;
}

static int upload(void *device, void *host, size_t bytes, CUstream stream)
{
    int result =
        device ? (int)cuMemcpyAsync((CUdeviceptr)device, (CUdeviceptr)host, bytes, stream) : 0;
    free(host);
    return result;
}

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
    world = (struct nccl_comm){ranks, rank};
    *comm = &world;
    return id.bytes[sizeof id.bytes - 1] == MAGIC ? 0 : INVALID_USAGE;
}

int ncclCommDestroy(nccl_comm_t comm)
{
    return comm == &world ? 0 : INVALID_USAGE;
}

int ncclGroupStart(void)
{
    grouped = 0;
    return 0;
}

int ncclGroupEnd(void)
{
    int result = MPI_Waitall(grouped, requests, MPI_STATUSES_IGNORE);
    while (grouped-- > 0) {
        const transfer_t *done = &transfers[grouped];
        result |= upload(done->destination, done->host, done->bytes, done->stream);
    }
    return result;
}

int ncclSend(const void *in, size_t count, int type, int peer, nccl_comm_t comm, CUstream stream)
{
    if (comm != &world || grouped < 0) {
        return INVALID_USAGE;
    }
    size_t bytes = bytes_of(count, type);
    transfers[grouped] = (transfer_t){download(in, bytes, bytes), NULL, bytes, stream};
    void *host = transfers[grouped].host;
    return MPI_Isend(host, (int)bytes, MPI_BYTE, peer, 0, MPI_COMM_WORLD, &requests[grouped++]);
}

int ncclRecv(void *out, size_t count, int type, int peer, nccl_comm_t comm, CUstream stream)
{
    if (comm != &world || grouped < 0) {
        return INVALID_USAGE;
    }
    size_t bytes = bytes_of(count, type);
    transfers[grouped] = (transfer_t){malloc(bytes), out, bytes, stream};
    void *host = transfers[grouped].host;
    return MPI_Irecv(host, (int)bytes, MPI_BYTE, peer, 0, MPI_COMM_WORLD, &requests[grouped++]);
}

/* Sums `count` elements over all ranks, and gives this one `kept` of them from `first` on. */
static int sum(const void *in, void *out, size_t count, size_t first, size_t kept, int type, int op,
               CUstream stream)
{
    size_t bytes = bytes_of(count, type);
    char *host = download(in, bytes, bytes);
    MPI_Allreduce(MPI_IN_PLACE, host, (int)count, mpi_type(type),
                  op == NCCL_SUM ? MPI_SUM : MPI_MAX, MPI_COMM_WORLD);
    memmove(host, host + bytes_of(first, type), bytes_of(kept, type));
    return upload(out, host, bytes_of(kept, type), stream);
}

int ncclAllReduce(const void *in, void *out, size_t count, int type, int op, nccl_comm_t comm,
                  CUstream stream)
{
    return comm == &world ? sum(in, out, count, 0, count, type, op, stream) : INVALID_USAGE;
}

int ncclReduce(const void *in, void *out, size_t count, int type, int op, int root,
               nccl_comm_t comm, CUstream stream)
{
    return sum(in, comm->rank == root ? out : NULL, count, 0, count, type, op, stream);
}

int ncclReduceScatter(const void *in, void *out, size_t count, int type, int op, nccl_comm_t comm,
                      CUstream stream)
{
    return sum(in, out, count * (size_t)comm->ranks, count * (size_t)comm->rank, count, type, op,
               stream);
}

int ncclBroadcast(const void *in, void *out, size_t count, int type, int root, nccl_comm_t comm,
                  CUstream stream)
{
    size_t bytes = bytes_of(count, type);
    void *host = comm->rank == root ? download(in, bytes, bytes) : malloc(bytes);
    MPI_Bcast(host, (int)bytes, MPI_BYTE, root, MPI_COMM_WORLD);
    return upload(out, host, bytes, stream);
}

int ncclAllGather(const void *in, void *out, size_t count, int type, nccl_comm_t comm,
                  CUstream stream)
{
    size_t bytes = bytes_of(count, type), all = bytes * (size_t)comm->ranks;
    char *host = download(in, bytes, all);
    memmove(host + bytes * (size_t)comm->rank, host, bytes);
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, host, (int)bytes, MPI_BYTE, MPI_COMM_WORLD);
    return upload(out, host, all, stream);
}
