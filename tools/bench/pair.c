#include "pair.h"

#include "geometry.h"

enum {
    PAGE_BYTES = 65536,
    SEGMENT_BYTES = 2 << 20, /* the unit in which frameworks allocate */
    OFFSET_BYTES = 16384,    /* every offset is less */
    ALIGNED_BYTES = 256,
    ALIGNED_EVERY = 4, /* turns */
    ARENA_SHARE = 8    /* an arena is just over this part of the device */
};

static size_t larger(size_t a, size_t b)
{
    return a > b ? a : b;
}

static size_t whole_segments(size_t bytes)
{
    return (bytes + SEGMENT_BYTES - 1) / SEGMENT_BYTES * SEGMENT_BYTES;
}

static bench_buffer_t allocate(const bench_gpu_t *gpu, bench_memory_t memory, size_t bytes)
{
    size_t least = memory == BENCH_DEVICE ? gpu->arena_bytes : 0;
    return bench_buffer_allocate(gpu, memory, larger(bytes, least));
}

static bench_pair_t carve_from_arena(const bench_gpu_t *gpu, size_t send, size_t receive)
{
    size_t device_bytes;
    BENCH_CUDA(cuDeviceTotalMem(&device_bytes, gpu->device));
    size_t send_at = SEGMENT_BYTES, receive_at = send_at + whole_segments(send);
    size_t bytes = whole_segments(larger(device_bytes / ARENA_SHARE + 1, receive_at + receive));

    bench_pair_t pair = {.arena = allocate(gpu, BENCH_DEVICE, bytes)};
    pair.send = pair.receive = pair.arena;
    pair.send.address += send_at;
    pair.receive.address += receive_at;
    return pair;
}

bench_pair_t bench_pair_allocate(const bench_gpu_t *gpu, int rank, const bench_point_t *points,
                                 size_t count)
{
    size_t send = sizeof(float), receive = 0;
    bool shifts = false;
    for (const bench_point_t *point = points; point < points + count; point++) {
        if (point->memory == points->memory) {
            bench_geometry_t geometry = bench_geometry(point);
            send = larger(send, geometry.send_span * bench_type_size(point->type));
            receive = larger(receive, geometry.receive_span * bench_type_size(point->type));
            shifts |= bench_loop_is_like_job(point->loop);
        }
    }
    /* Peers reach an allocation of whole pages faster, so the guard must not change which it is. */
    receive += receive > 0 && receive % PAGE_BYTES == 0 ? PAGE_BYTES : BENCH_GUARD_BYTES;
    if (shifts) { /* nor must the other points of the list */
        send = whole_segments(send + OFFSET_BYTES);
        receive = whole_segments(receive + OFFSET_BYTES);
    }

    bench_memory_t memory = points->memory;
    if (memory == BENCH_ARENA) {
        return carve_from_arena(gpu, send, receive);
    }
    if (memory == BENCH_MIXED) {
        memory = rank == 0 ? BENCH_HOST : BENCH_DEVICE;
    }
    bench_pair_t pair = {0};
    pair.send = allocate(gpu, memory, send);
    pair.receive = allocate(gpu, memory, receive);
    return pair;
}

void bench_pair_free(const bench_gpu_t *gpu, const bench_pair_t *pair)
{
    if (pair->arena.address) {
        bench_buffer_free(gpu, &pair->arena);
        return;
    }
    bench_buffer_free(gpu, &pair->receive);
    bench_buffer_free(gpu, &pair->send);
}

void bench_pair_shift(bench_pair_t *pair, const bench_point_t *point, uint64_t turn)
{
    uint64_t bits = bench_hash(bench_hash(point->seed) + turn);
    bool aligned = turn % ALIGNED_EVERY == 1; /* so that even a slow point has one */
    size_t unit = aligned ? ALIGNED_BYTES : bench_type_size(point->type);
    pair->send_offset = (bits >> 48) % OFFSET_BYTES / unit * unit;
    pair->receive_offset = (bits >> 32) % OFFSET_BYTES / unit * unit;
}
