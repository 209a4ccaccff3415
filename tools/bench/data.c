#include "data.h"

#include "fail.h"
#include "geometry.h"
#include "partner.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    THREADS = 256,
    BLOCKS_PER_MULTIPROCESSOR = 8
};

extern const unsigned long long bench_kernels_image[];

static size_t verdicts_per_check(const bench_point_t *point)
{
    return (size_t)point->ranks + 1;
}

void bench_data_create(const bench_gpu_t *gpu, int rank, const bench_point_t *points, size_t count,
                       bench_data_t *data)
{
    *data = (bench_data_t){
        .gpu = gpu, .rank = rank, .pair = bench_pair_allocate(gpu, rank, points, count)};
    data->verdicts = bench_buffer_allocate(
        gpu, BENCH_PINNED, BENCH_MAX_CHECKS * verdicts_per_check(points) * sizeof(uint64_t));
    data->scratch = bench_buffer_allocate(gpu, BENCH_DEVICE, THREADS * sizeof(float));
    BENCH_CUDA(cuModuleLoadData(&data->module, bench_kernels_image));
    BENCH_CUDA(cuModuleGetFunction(&data->kernel, data->module, "bench_pattern"));
}

void bench_data_destroy(bench_data_t *data)
{
    BENCH_CUDA(cuModuleUnload(data->module));
    bench_buffer_free(data->gpu, &data->scratch);
    bench_buffer_free(data->gpu, &data->verdicts);
    bench_pair_free(data->gpu, &data->pair);
}

/* Passes run in the order in which they are started. A pass with a verdict checks. */
static void start_pass(const bench_data_t *data, const bench_buffer_t *buffer, bench_pass_t pass,
                       uint64_t *verdict)
{
    pass.buffer = buffer->address;
    pass.verdict = (uintptr_t)verdict;
    if (buffer->memory == BENCH_HOST) {
        bench_pass_run(&pass, buffer->pointer, verdict);
        return;
    }
    uint64_t needed = (bench_grid_elements(&pass.grid) + THREADS - 1) / THREADS;
    unsigned most = (unsigned)data->gpu->multiprocessors * BLOCKS_PER_MULTIPROCESSOR;
    if (needed == 0) {
        return;
    }
    void *parameters[] = {&pass};
    BENCH_CUDA(cuLaunchKernel(data->kernel, needed < most ? (unsigned)needed : most, 1, 1, THREADS,
                              1, 1, 0, data->gpu->stream, parameters, NULL));
}

/* Where ranks share a GPU without MPS, each wait costs a turn on it, so several passes share one.
 */
static void await_passes(const bench_data_t *data, const bench_point_t *point)
{
    bool by_stream = data->gpu->syncs_stream_only || bench_loop_is_like_job(point->loop);
    BENCH_CUDA(by_stream ? cuStreamSynchronize(data->gpu->stream) : cuCtxSynchronize());
}

static void precede_call(const bench_data_t *data, const bench_point_t *point)
{
    if (!bench_loop_is_ordered(point->loop)) {
        await_passes(data, point);
    }
}

/* Stacks differ in whether a sum of bytes wraps or saturates, so none may overflow. */
static uint32_t largest_datum(const bench_point_t *point)
{
    if (point->type != BENCH_INT8) {
        return 1U << BENCH_DATUM_BITS;
    }
    return INT8_MAX / (bench_reduces(point->collective) ? (uint32_t)point->ranks + 1 : 1);
}

static bench_pass_t data_of(const bench_data_t *data, const bench_point_t *point, int rank,
                            size_t offset, size_t elements)
{
    return (bench_pass_t){.grid = bench_grid_contiguous(elements),
                          .start = offset / bench_type_size(point->type),
                          .first_source = (uint32_t)rank,
                          .sources = 1,
                          .seed = data->pair.seed,
                          .largest = largest_datum(point),
                          .type = point->type};
}

static bench_pass_t poison(const bench_data_t *data, const bench_point_t *point)
{
    size_t around = (data->pair.receive_offset + BENCH_GUARD_BYTES) / bench_type_size(point->type);
    return (bench_pass_t){.grid =
                              bench_grid_contiguous(bench_geometry(point).receive_span + around),
                          .type = point->type};
}

void bench_data_fill(bench_data_t *data, const bench_point_t *point)
{
    bench_pair_t *pair = &data->pair;
    bench_geometry_t geometry = bench_geometry(point);
    pair->seed = ++data->fills;
    if (bench_sends(point, data->rank)) {
        start_pass(data, &pair->send,
                   data_of(data, point, data->rank, pair->send_offset, geometry.send_span), NULL);
    }
    if (bench_receives(point, data->rank)) {
        start_pass(data, &pair->receive, poison(data, point), NULL);
        if (bench_shapes[point->collective].accumulates) { /* as if from one more sender */
            start_pass(
                data, &pair->receive,
                data_of(data, point, data->rank + 1, pair->receive_offset, geometry.receive_span),
                NULL);
        }
    }
    precede_call(data, point);
}

/* How many ranks' data a block of the result is the sum of. */
static int operands(const bench_point_t *point, int rank)
{
    const bench_shape_t *shape = &bench_shapes[point->collective];
    if (shape->gathers) {
        return 1;
    }
    if (shape->prefix) {
        return rank - bench_party_range(shape->receivers, point->ranks).first + 1;
    }
    return shape->senders == BENCH_ROOT ? 1 + shape->accumulates : bench_partner_count(point, rank);
}

static bench_pass_t result_block(const bench_data_t *data, const bench_point_t *point, int block)
{
    bench_geometry_t geometry = bench_geometry(point);
    int sender = bench_partner(point, data->rank, block);
    int place = bench_shapes[point->collective].scatters
                    ? bench_place_at_partner(point, data->rank, block)
                    : 0;
    bench_pass_t pass = data_of(data, point, sender, data->pair.receive_offset, geometry.step);
    pass.grid = bench_block_between(point, data->rank, sender);
    pass.start += geometry.first + (size_t)block * geometry.step;
    pass.source_start = geometry.first + (size_t)place * geometry.step;
    pass.sources = (uint32_t)operands(point, data->rank);
    return pass;
}

/* One for each block of the result, and one for all around them. */
static int check_passes(const bench_point_t *point, int rank)
{
    if (!bench_receives(point, rank)) {
        return 0;
    }
    return (bench_shapes[point->collective].gathers ? bench_partner_count(point, rank) : 1) + 1;
}

/* The passes over the blocks leave poison wherever the result was, for the last one to find. */
static bench_pass_t check_pass(const bench_data_t *data, const bench_point_t *point, int index)
{
    return index + 1 < check_passes(point, data->rank) ? result_block(data, point, index)
                                                       : poison(data, point);
}

bench_check_t bench_data_start_check(const bench_data_t *data, const bench_point_t *point,
                                     int index)
{
    uint64_t *verdicts = (uint64_t *)data->verdicts.pointer + index * verdicts_per_check(point);
    for (int i = 0; i < check_passes(point, data->rank); i++) {
        verdicts[i] = 0;
        start_pass(data, &data->pair.receive, check_pass(data, point, i), &verdicts[i]);
    }
    return (bench_check_t){*data, verdicts};
}

bool bench_data_finish_check(const bench_check_t *check, const bench_point_t *point)
{
    const bench_shape_t *shape = &bench_shapes[point->collective];
    const bench_data_t *data = &check->data;
    const uint64_t *verdicts = check->verdicts;
    const int passes = check_passes(point, data->rank);
    if (passes > 0 || bench_loop_is_ordered(point->loop)) {
        await_passes(data, point);
    }
    for (int i = 0; i < passes; i++) {
        if (verdicts[i]) {
            bench_pass_t pass = check_pass(data, point, i);
            fprintf(stderr, "%s: %s of %zu bytes: %s %" PRIu64 " of rank %d's receive buffer %s\n",
                    bench_program, shape->name, point->bytes, bench_type_names[point->type],
                    pass.start + bench_grid_offset(&pass.grid, verdicts[i] - 1), data->rank,
                    pass.sources ? "is wrong" : "is outside the result, but was written");
            return false;
        }
    }
    return true;
}

bool bench_data_check(const bench_data_t *data, const bench_point_t *point)
{
    bench_check_t check = bench_data_start_check(data, point, 0);
    return bench_data_finish_check(&check, point);
}

void bench_data_compute(const bench_data_t *data, const bench_point_t *point)
{
    bench_pass_t pass = data_of(data, point, data->rank, 0, THREADS);
    pass.type = BENCH_FLOAT;
    start_pass(data, &data->scratch, pass, NULL);
    precede_call(data, point);
}
