#include "coll_gpu/exec/host_copy.h"

#include <limits.h>

/* Of a base from its data. One that is farther, as MPI_BOTTOM is, stays outside the copy. */
#define FARTHEST_BASE (64 * COLL_GPU_MIB)

/*
 * A compact type keeps the size of the user's, and the call keeps its counts, because stock
 * algorithms cut messages into segments by both.
 */
static bool compact_type(coll_gpu_buffer_copy_t *copy, MPI_Datatype *type, size_t size,
                         size_t offset)
{
    *type = coll_gpu_services.type_compact(size, (ptrdiff_t)offset);
    if (*type != NULL) {
        copy->types[copy->type_count++] = *type;
    }
    return *type != NULL;
}

/* Whether the displacements would fit their array if the blocks adjoined. */
static bool can_compact(const coll_gpu_buffer_t *buffer)
{
    size_t last = 0;

    for (int i = 1; buffer->displs != NULL && buffer->types == NULL && i < buffer->blocks; i++) {
        last += coll_gpu_buffer_count(buffer, i - 1);
    }
    return buffer->wide_displs || last <= INT_MAX;
}

static void set_displ(coll_gpu_buffer_copy_t *copy, const coll_gpu_buffer_t *buffer, int block,
                      size_t displ)
{
    if (buffer->wide_displs) {
        ((MPI_Aint *)copy->displs)[block] = (MPI_Aint)displ;
    } else {
        ((int *)copy->displs)[block] = (int)displ;
    }
}

/* A type carries a displacement only if an int cannot: UCX would no longer take it for plain. */
static bool compact_block_types(coll_gpu_buffer_copy_t *copy, coll_gpu_buffer_t *buffer)
{
    MPI_Datatype *types = copy->types + buffer->blocks;
    size_t offset = 0;

    for (int i = 0; i < buffer->blocks; i++) {
        coll_gpu_type_info_t info = {0};

        types[i] = buffer->types[i];
        if (coll_gpu_buffer_count(buffer, i) > 0) {
            coll_gpu_services.type_info(types[i], &info);
        }
        size_t displ = buffer->wide_displs || offset <= INT_MAX ? offset : 0;
        set_displ(copy, buffer, i, displ);
        if (info.size > 0 && !compact_type(copy, &types[i], info.size, offset - displ)) {
            return false;
        }
        offset += coll_gpu_buffer_count(buffer, i) * info.size;
    }
    buffer->types = types;
    return true;
}

static bool compact(coll_gpu_buffer_copy_t *copy, coll_gpu_buffer_t *buffer)
{
    coll_gpu_type_info_t info;
    size_t displ = 0;

    copy->types = calloc(buffer->types != NULL ? 2 * buffer->blocks : 1, sizeof(MPI_Datatype));
    copy->displs = calloc(buffer->blocks, sizeof(MPI_Aint));
    if (copy->types == NULL || copy->displs == NULL) {
        return false;
    }
    buffer->displs = buffer->displs != NULL ? copy->displs : NULL;
    if (buffer->types != NULL) {
        return compact_block_types(copy, buffer);
    }
    for (int i = 1; buffer->displs != NULL && i < buffer->blocks; i++) {
        displ += coll_gpu_buffer_count(buffer, i - 1);
        set_displ(copy, buffer, i, displ);
    }
    coll_gpu_services.type_info(buffer->type, &info);
    return (info.dense && info.true_lb == 0) || compact_type(copy, &buffer->type, info.size, 0);
}

/* Absent blocks keep their places. */
static size_t compact_bytes(const coll_gpu_buffer_t *buffer, const coll_gpu_memory_t *memory)
{
    coll_gpu_type_info_t info;

    if (buffer->absent == NULL) {
        return memory->bytes;
    }
    coll_gpu_services.type_info(buffer->type, &info);
    return info.size * buffer->count * (size_t)buffer->blocks;
}

/*
 * The bounds of a copy that keeps its layout. Its base is aligned, as the op and the stock
 * component expect. It also lies inside, since coll/cuda takes a buffer for whatever memory its
 * base is in.
 */
static void find_bounds(uint64_t base, const coll_gpu_memory_t *memory, uint64_t *low,
                        uint64_t *high)
{
    *low = memory->low - base <= FARTHEST_BASE
               ? base
               : memory->low - (memory->low - base) % COLL_GPU_CACHE_LINE;
    *high = base - memory->high <= FARTHEST_BASE ? base + 1 : memory->high;
}

static bool prepare_buffer(coll_gpu_buffer_copy_t *copy, coll_gpu_buffer_t *buffer,
                           const coll_gpu_memory_t *memory, const coll_gpu_copy_rules_t *rules,
                           bool keep_layout)
{
    bool compacts = !keep_layout && can_compact(buffer);
    uintptr_t base = (uintptr_t)buffer->base;
    uint64_t low = base;
    uint64_t high = 0;

    if (!compacts) {
        find_bounds(base, memory, &low, &high);
    }
    size_t bytes = compacts ? compact_bytes(buffer, memory) : high - low;

    if (copy->passes && compacts) {
        copy->staging = coll_gpu_pool_take_on_device(rules->context, bytes, rules->device_bytes);
    }
    copy->passes = copy->staging != NULL;
    if (!copy->passes && (copy->staging = coll_gpu_pool_take(bytes)) == NULL) {
        return false;
    }
    buffer->base = (char *)((uintptr_t)coll_gpu_staging_base(copy->staging) + (base - low));
    return !compacts || compact(copy, buffer);
}

bool coll_gpu_host_copy_prepare(coll_gpu_host_copy_t *host_copy, const coll_gpu_call_t *call,
                                const coll_gpu_memory_t *memory, const coll_gpu_copy_rules_t *rules)
{
    if (host_copy->prepared) {
        return true;
    }
    host_copy->prepared = true;
    host_copy->call = *call;
    for (int i = 0; i < COLL_GPU_BUFFERS; i++) {
        coll_gpu_buffer_copy_t *copy = &host_copy->copy[i];

        /* ob1 delivers a message to itself from the host with memcpy. */
        copy->passes =
            rules->passes[i] && (i == COLL_GPU_SEND || memory[COLL_GPU_SEND].bytes == 0 ||
                                 host_copy->copy[COLL_GPU_SEND].passes);
        if ((copy->passes ? memory[i].derived : memory[i].kind >= rules->least) &&
            !prepare_buffer(copy, &host_copy->call.buffer[i], &memory[i], rules,
                            call->op != NULL)) {
            return false;
        }
    }
    return true;
}

void coll_gpu_host_copy_release(coll_gpu_host_copy_t *host_copy)
{
    if (!host_copy->prepared) {
        return;
    }
    if (host_copy->request != NULL) {
        coll_gpu_services.request_free(&host_copy->request);
    }
    for (int i = 0; i < COLL_GPU_BUFFERS; i++) {
        coll_gpu_buffer_copy_t *copy = &host_copy->copy[i];

        for (int t = 0; t < copy->type_count; t++) {
            coll_gpu_services.type_free(copy->types[t]);
        }
        free(copy->types);
        free(copy->displs);
        coll_gpu_pool_give_back(copy->staging);
    }
    *host_copy = (coll_gpu_host_copy_t){0};
}
