/*
 * Where the small bin ends: by default, on up to 4,096 ranks, and under a user's own small_max.
 */
#include "coll_gpu/call/algorithm.h"
#include "coll_gpu/call/collective.h"
#include "coll_gpu/plan/fragment.h"
#include "tests/unit/expect.h"

#define KIB UINT64_C(1024)

static coll_gpu_settings_t settings;
static coll_gpu_call_t call;

static void begin(const coll_gpu_collective_t *collective)
{
    bool sums = collective->network != NULL && collective->network->sums;

    call = (coll_gpu_call_t){.collective = collective, .op = sums ? (MPI_Op)&call : NULL};
    settings.small_max[collective->id] = COLL_GPU_AUTOMATIC;
    EXPECT(coll_gpu_parse_bins("auto", (coll_gpu_choices_t){.algorithms = collective->algorithms},
                               settings.algorithm[collective->id]));
}

static coll_gpu_bin_t bin_among(int ranks, coll_gpu_span_t span, uint64_t block)
{
    coll_gpu_call_t own = call;

    own.members = &(coll_gpu_members_t){0, ranks, .peers = ranks};
    return coll_gpu_algorithm_for(&settings, &own, span, block)->bin;
}

int main(void)
{
    static const struct {
        const coll_gpu_collective_t *collective;
        bool by_user;
        int ranks;
        coll_gpu_span_t span;
        uint64_t most;
    } rows[] = {{&coll_gpu_bcast, false, 4, COLL_GPU_ONE_GPU, 256 * KIB},
                {&coll_gpu_bcast, false, 8, COLL_GPU_ONE_NODE, 32 * KIB},
                {&coll_gpu_bcast, false, 4096, COLL_GPU_NODES, 256 * KIB},
                {&coll_gpu_allgather, false, 8, COLL_GPU_ONE_GPU, 16 * KIB},
                {&coll_gpu_allgather, false, 8, COLL_GPU_ONE_NODE, 4 * KIB},
                {&coll_gpu_alltoall, false, 4, COLL_GPU_NODES, 64 * KIB},
                {&coll_gpu_alltoall, false, 32, COLL_GPU_NODES, 32 * KIB},
                {&coll_gpu_alltoall, false, 4096, COLL_GPU_NODES, 8 * KIB},
                {&coll_gpu_allreduce, false, 4096, COLL_GPU_NODES, 64 * KIB},
                {&coll_gpu_reduce_scatter, false, 4, COLL_GPU_NODES, 16 * KIB},
                {&coll_gpu_neighbor_alltoallw, false, 4, COLL_GPU_ONE_GPU, 64 * KIB},
                {&coll_gpu_allreduce, true, 4, COLL_GPU_ONE_GPU, 0},
                {&coll_gpu_allreduce, true, 8, COLL_GPU_ONE_NODE, 0},
                {&coll_gpu_allreduce, true, 8, COLL_GPU_NODES, 256 * KIB}};

    for (size_t i = 0; i < COLL_GPU_LENGTH(rows); i++) {
        CASE("the boundary of row %zu, and a user's own", i);
        begin(rows[i].collective);
        call.arithmetic.op = rows[i].by_user ? COLL_GPU_USER_OP : call.arithmetic.op;
        EXPECT(bin_among(rows[i].ranks, rows[i].span, rows[i].most) == COLL_GPU_SMALL);
        EXPECT(bin_among(rows[i].ranks, rows[i].span, rows[i].most + 1) == COLL_GPU_LARGE);
        settings.small_max[call.collective->id] = 100 * KIB;
        EXPECT(bin_among(rows[i].ranks, rows[i].span, 100 * KIB) == COLL_GPU_SMALL);
        EXPECT(bin_among(rows[i].ranks, rows[i].span, 100 * KIB + 1) == COLL_GPU_LARGE);
    }

    CASE("an alltoall of 256 MiB a rank is large, though its blocks are short");
    begin(&coll_gpu_alltoall);
    EXPECT(bin_among(4096, COLL_GPU_NODES, 64 * KIB) == COLL_GPU_LARGE);
    return EXIT_SUCCESS;
}
