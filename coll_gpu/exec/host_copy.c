#include "coll_gpu/exec/host_copy.h"

#include "coll_gpu/util.h"

#include <limits.h>

/*
 * A compact type keeps the size of the user's, and the call keeps its counts, because stock
 * algorithms cut messages into segments by both.
 */
static int compact_type(coll_gpu_buffer_copy_t *copy, MPI_Datatype *type, size_t size,
                        size_t offset)
{
    MPI_Datatype compact = coll_gpu_services.type_compact(size, (ptrdiff_t)offset);

    if (compact == NULL) {
        return MPI_ERR_NO_MEM;
    }
    *type = copy->types[copy->type_count++] = compact;
    return MPI_SUCCESS;
}

static int compact_uniform_type(coll_gpu_buffer_copy_t *copy, coll_gpu_buffer_t *buffer)
{
    coll_gpu_type_info_t info;

    coll_gpu_services.type_info(buffer->type, &info);
    return info.dense && info.true_lb == 0 ? MPI_SUCCESS
                                           : compact_type(copy, &buffer->type, info.size, 0);
}

static void compact_displs(coll_gpu_buffer_copy_t *copy, coll_gpu_buffer_t *buffer)
{
    size_t displ = 0;

    for (int i = 1; i < buffer->blocks; i++) {
        displ += coll_gpu_buffer_count(buffer, i - 1);
        if (buffer->wide_displs) {
            ((MPI_Aint *)copy->displs)[i] = (MPI_Aint)displ;
        } else {
            ((int *)copy->displs)[i] = (int)displ;
        }
    }
    buffer->displs = copy->displs;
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

/* The types carry the displacements, which an int of bytes could not. */
static int compact_block_types(coll_gpu_buffer_copy_t *copy, coll_gpu_buffer_t *buffer)
{
    size_t offset = 0;
    int error = MPI_SUCCESS;

    for (int i = 0; i < buffer->blocks && error == MPI_SUCCESS; i++) {
        coll_gpu_type_info_t info = {0};

        copy->block_types[i] = buffer->types[i];
        if (coll_gpu_buffer_count(buffer, i) > 0) {
            coll_gpu_services.type_info(buffer->types[i], &info);
        }
        if (info.size > 0) {
            error = compact_type(copy, &copy->block_types[i], info.size, offset);
            offset += coll_gpu_buffer_count(buffer, i) * info.size;
        }
    }
    buffer->types = copy->block_types;
    buffer->displs = copy->displs;
    return error;
}

static int compact(coll_gpu_buffer_copy_t *copy, coll_gpu_buffer_t *buffer)
{
    size_t types = buffer->types != NULL ? (size_t)buffer->blocks : 1;

    copy->types = calloc(2 * types, sizeof(MPI_Datatype));
    copy->displs = calloc(buffer->blocks, sizeof(MPI_Aint));
    if (copy->types == NULL || copy->displs == NULL) {
        return MPI_ERR_NO_MEM;
    }
    copy->block_types = copy->types + types;
    if (buffer->types != NULL) {
        return compact_block_types(copy, buffer);
    }
    if (buffer->displs != NULL) {
        compact_displs(copy, buffer);
    }
    return compact_uniform_type(copy, buffer);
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

static int prepare_buffer(coll_gpu_buffer_copy_t *copy, coll_gpu_buffer_t *buffer,
                          const coll_gpu_memory_t *memory, bool keep_layout)
{
    if (!keep_layout && can_compact(buffer)) {
        if ((copy->staging = coll_gpu_pool_take(compact_bytes(buffer, memory))) == NULL) {
            return MPI_ERR_NO_MEM;
        }
        buffer->base = copy->staging->region.base;
        return compact(copy, buffer);
    }

    /* The base is aligned, as the op and the stock component expect. */
    uint64_t low = memory->low - (memory->low - (uintptr_t)buffer->base) % COLL_GPU_CACHE_LINE;
    if ((copy->staging = coll_gpu_pool_take(memory->high - low)) == NULL) {
        return MPI_ERR_NO_MEM;
    }
    buffer->base =
        (char *)((uintptr_t)copy->staging->region.base + ((uintptr_t)buffer->base - low));
    return MPI_SUCCESS;
}

int coll_gpu_host_copy_prepare(coll_gpu_host_copy_t *host_copy, const coll_gpu_call_t *call,
                               const coll_gpu_memory_t *memory, coll_gpu_kind_t least)
{
    int error = MPI_SUCCESS;

    if (host_copy->prepared) {
        return MPI_SUCCESS;
    }
    host_copy->prepared = true;
    host_copy->call = *call;
    for (int i = 0; i < COLL_GPU_BUFFERS && error == MPI_SUCCESS; i++) {
        if (memory[i].kind >= least) {
            error = prepare_buffer(&host_copy->copy[i], &host_copy->call.buffer[i], &memory[i],
                                   call->op != NULL);
        }
    }
    return error;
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
