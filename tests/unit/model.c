#include "tests/unit/model.h"

#include "coll_gpu/call/collective.h"
#include "coll_gpu/util.h"
#include "tests/mpi/random.h"

#include <stdlib.h>

const subject_t subjects[] = {
    {&coll_gpu_bcast, BCAST, false},
    {&coll_gpu_scatter, SCATTER, false},
    {&coll_gpu_scatterv, SCATTER, true},
    {&coll_gpu_gather, GATHER, false},
    {&coll_gpu_gatherv, GATHER, true},
    {&coll_gpu_allgather, ALLGATHER, false},
    {&coll_gpu_allgatherv, ALLGATHER, true},
    {&coll_gpu_alltoall, ALLTOALL, false},
    {&coll_gpu_alltoallv, ALLTOALL, true},
    {&coll_gpu_alltoallw, ALLTOALL, true},
    {&coll_gpu_allreduce, ALLREDUCE, false},
    {&coll_gpu_reduce, REDUCE, false},
    {&coll_gpu_reduce_local, REDUCE_LOCAL, false},
    {&coll_gpu_reduce_scatter, REDUCE_SCATTER, true},
    {&coll_gpu_reduce_scatter_block, REDUCE_SCATTER, false},
    {&coll_gpu_scan, SCAN, false},
    {&coll_gpu_exscan, EXSCAN, false},
    {0},
};

void model_draw(model_t *model, subject_t subject, uint64_t *random)
{
    int most_ranks = random_percent(random, 20) ? MAX_RANKS : 6;
    int size = subject.family == REDUCE_LOCAL ? 1 : 1 + random_below(random, most_ranks);
    int bytes = random_below(random, MAX_BLOCK + 1);

    *model = (model_t){.subject = subject, .size = size, .root = random_below(random, size)};
    model->in_place =
        subject.family != BCAST && subject.family != REDUCE_LOCAL && random_percent(random, 50);
    for (int a = 0; a < size; a++) {
        model->partition_of[a] = random_below(random, model->partitions + 1);
        model->partitions += model->partition_of[a] == model->partitions;
        for (int b = 0; b < size; b++) {
            bytes = subject.uneven ? random_below(random, MAX_BLOCK + 1) : bytes;
            model->bytes[a][b] = model->in_place && b < a ? model->bytes[b][a] : (uint64_t)bytes;
        }
    }
}

origin_t model_origin(const model_t *model, int rank, int block)
{
    switch (model->subject.family) {
    case BCAST:
        return (origin_t){model->root, model->root + 1, 0};
    case SCATTER:
        return (origin_t){model->root, model->root + 1, rank};
    case GATHER:
    case ALLGATHER:
        return (origin_t){block, block + 1, 0};
    case ALLTOALL:
        return (origin_t){block, block + 1, rank};
    case REDUCE_SCATTER:
        return (origin_t){0, model->size, rank};
    case SCAN:
        return (origin_t){0, rank + 1, 0};
    case EXSCAN:
        return (origin_t){0, rank, 0};
    default:
        return (origin_t){0, model->size, 0};
    }
}

bool model_overwrites_input(const model_t *model, int rank)
{
    return model->subject.family == REDUCE_SCATTER && model->in_place &&
           model->bytes[0][rank] > model->bytes[0][0];
}

int model_kept_block(const model_t *model)
{
    if (model->subject.family == SCATTER) {
        return model->root;
    }
    return model->subject.family == GATHER ? 0 : -1;
}

static int count_sources(const model_t *model, int rank)
{
    switch (model->subject.family) {
    case BCAST:
        return rank == model->root;
    case SCATTER:
        return rank == model->root ? model->size : 0;
    case ALLTOALL:
    case REDUCE_SCATTER:
        return model->size;
    default:
        return 1;
    }
}

static int count_targets(const model_t *model, int rank)
{
    switch (model->subject.family) {
    case BCAST:
        return rank != model->root;
    case SCATTER:
        return rank != model->root || !model->in_place;
    case GATHER:
        return rank == model->root ? model->size : 0;
    case ALLGATHER:
    case ALLTOALL:
        return model->size;
    case REDUCE:
        return rank == model->root;
    case REDUCE_SCATTER:
        return !model->subject.uneven || model->bytes[0][rank] > 0;
    case EXSCAN:
        return rank > 0;
    default:
        return 1;
    }
}

static uint64_t block_bytes(const model_t *model, int rank, int side, int block)
{
    if (side == COLL_GPU_TARGET) {
        origin_t origin = model_origin(model, rank, block);

        rank = origin.first;
        block = origin.block;
    }
    return model->bytes[model->subject.family == REDUCE_SCATTER ? 0 : rank][block];
}

/* Lays the blocks end to end. */
static void describe_side(model_t *model, int rank, int side, int blocks, uint64_t address)
{
    coll_gpu_buffer_layout_t *layout = model->layout[rank];
    bool uniform = !model->subject.uneven;
    int rows = uniform ? blocks > 0 : blocks;

    layout->side[side] = (coll_gpu_side_t){blocks, uniform, uniform ? model->bytes[0][0] : 0};
    layout->rows = rows > layout->rows ? rows : layout->rows;
    for (int row = 0; row < rows; row++) {
        layout->block[row][side].address = address;
        layout->block[row][side].bytes = block_bytes(model, rank, side, row);
        address += layout->block[row][side].bytes;
    }
}

/* Sets `largest`, and returns the length of the longest buffer. */
static uint64_t measure(model_t *model)
{
    uint64_t longest = 0;

    model->largest = 0;
    for (int rank = 0; rank < model->size; rank++) {
        for (int side = 0; side < COLL_GPU_SIDES; side++) {
            int blocks = (side == COLL_GPU_SOURCE ? count_sources : count_targets)(model, rank);
            uint64_t length = 0;

            for (int block = 0; block < blocks; block++) {
                uint64_t bytes = block_bytes(model, rank, side, block);

                model->largest = coll_gpu_max(model->largest, bytes);
                length += bytes;
            }
            longest = coll_gpu_max(longest, length);
        }
    }
    return longest;
}

void model_describe(model_t *model)
{
    family_t family = model->subject.family;
    bool rooted = family == GATHER || family == REDUCE;
    uint64_t buffer = measure(model);

    model->space = 2 * buffer;
    for (int rank = 0; rank < model->size; rank++) {
        coll_gpu_buffer_layout_t *layout = calloc(1, coll_gpu_buffer_layout_bytes(model->size));

        if (layout == NULL) {
            abort();
        }
        model->layout[rank] = layout;
        layout->in_place = model->in_place && family != SCATTER && (!rooted || rank == model->root);
        describe_side(model, rank, COLL_GPU_TARGET, count_targets(model, rank), buffer);

        uint64_t input = layout->in_place ? buffer : 0;
        if (layout->in_place && (family == GATHER || family == ALLGATHER)) {
            input = coll_gpu_buffer_layout_address(layout, COLL_GPU_TARGET, rank);
        }
        describe_side(model, rank, COLL_GPU_SOURCE, count_sources(model, rank), input);
    }
}

void model_release(model_t *model)
{
    for (int rank = 0; rank < model->size; rank++) {
        free(model->layout[rank]);
    }
}
