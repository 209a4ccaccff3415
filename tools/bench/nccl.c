#include "nccl.h"

#include "datatype.h"
#include "fail.h"
#include "geometry.h"
#include "nccl_library.h"
#include "partner.h"

#include <stdio.h>

#define NCCL(name, ...) check(nccl.name(__VA_ARGS__), #name)

static nccl_library_t nccl;
static nccl_comm_t comm;

static const int types[BENCH_TYPES] = {[BENCH_FLOAT] = NCCL_FLOAT32,
                                       [BENCH_DOUBLE] = NCCL_FLOAT64,
                                       [BENCH_INT32] = NCCL_INT32,
                                       [BENCH_INT8] = NCCL_INT8};

static void check(int result, const char *name)
{
    if (result != 0) {
        bench_fail(BENCH_EXIT_FAILED, "nccl%s: %s. NCCL_DEBUG=WARN says more.", name,
                   nccl.GetErrorString(result));
    }
}

const char *bench_nccl_open(const char *library)
{
    const char *problem = nccl_load(library, &nccl);
    if (problem) {
        bench_fail(BENCH_EXIT_USAGE, "--nccl: %s", problem);
    }
    check(nccl_join(&nccl, &comm), "CommInitRank");

    int version;
    static char name[32];
    NCCL(GetVersion, &version);
    snprintf(name, sizeof name, "NCCL %d.%d.%d", version / 10000, version / 100 % 100,
             version % 100);
    return name;
}

void bench_nccl_close(void)
{
    NCCL(CommDestroy, comm);
    comm = NULL;
}

bool bench_nccl_is_open(void)
{
    return comm != NULL;
}

bool bench_nccl_has(const bench_point_t *point)
{
    const bench_shape_t *shape = &bench_shapes[point->collective];
    return !shape->prefix && !shape->accumulates && point->collective != BENCH_BARRIER &&
           point->form == BENCH_BLOCKING && point->communicator == BENCH_WORLD &&
           point->op == BENCH_SUM && point->memory != BENCH_HOST && point->memory != BENCH_MIXED &&
           !bench_layout_is_derived(point->layout);
}

/* Any collective that only moves blocks, as one group of sends and receives. */
static void exchange(const bench_point_t *point, const bench_data_t *data)
{
    const bench_shape_t *shape = &bench_shapes[point->collective];
    char *in = bench_pair_input(&data->pair), *out = bench_pair_output(&data->pair);
    const int rank = data->rank, type = types[point->type];
    CUstream stream = data->gpu->stream;

    check(nccl.GroupStart(), "GroupStart");
    for (int i = 0; i < bench_partner_count(point, rank); i++) {
        int peer = bench_partner(point, rank, i);
        size_t count = bench_block_between(point, rank, peer).row, at = (size_t)i * point->bytes;
        if (bench_sends(point, rank) && bench_receives(point, peer)) {
            NCCL(Send, in + (shape->scatters ? at : 0), count, type, peer, comm, stream);
        }
        if (bench_sends(point, peer) && bench_receives(point, rank)) {
            NCCL(Recv, out + (shape->gathers ? at : 0), count, type, peer, comm, stream);
        }
    }
    check(nccl.GroupEnd(), "GroupEnd");
}

void bench_nccl_run(const bench_point_t *point, const bench_data_t *data)
{
    char *in = bench_pair_input(&data->pair), *out = bench_pair_output(&data->pair);
    const size_t count = point->bytes / bench_type_size(point->type);
    const int root = 0, type = types[point->type];
    CUstream stream = data->gpu->stream;

    switch (point->collective) {
    case BENCH_ALLREDUCE:
        NCCL(AllReduce, in, out, count, type, NCCL_SUM, comm, stream);
        break;
    case BENCH_BCAST: /* in place at the root, which would otherwise copy to itself too */
        out = data->rank == root ? in : out;
        NCCL(Broadcast, out, out, count, type, root, comm, stream);
        break;
    case BENCH_REDUCE:
        NCCL(Reduce, in, out, count, type, NCCL_SUM, root, comm, stream);
        break;
    case BENCH_ALLGATHER:
        NCCL(AllGather, in, out, count, type, comm, stream);
        break;
    case BENCH_REDUCE_SCATTER:
    case BENCH_REDUCE_SCATTER_BLOCK:
        NCCL(ReduceScatter, in, out, count, type, NCCL_SUM, comm, stream);
        break;
    default:
        exchange(point, data);
    }
    if (!bench_loop_is_ordered(point->loop)) {
        BENCH_CUDA(cuStreamSynchronize(stream));
    }
}
