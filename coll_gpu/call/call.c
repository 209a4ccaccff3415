#include "coll_gpu/call/call.h"

#include "coll_gpu/util.h"

#include <string.h>

static void set_view(coll_gpu_call_t *call, int side, coll_gpu_view_t view)
{
    coll_gpu_buffer_t *buffer = &call->buffer[view.buffer];

    call->view[side] = view;
    if (buffer->blocks < view.first + view.blocks) {
        buffer->blocks = view.first + view.blocks;
    }
}

void coll_gpu_call_reads(coll_gpu_call_t *call, int buffer, int first, int blocks)
{
    set_view(call, COLL_GPU_SOURCE, (coll_gpu_view_t){buffer, first, blocks, 0});
}

void coll_gpu_call_writes(coll_gpu_call_t *call, int buffer, int first, int blocks)
{
    set_view(call, COLL_GPU_TARGET, (coll_gpu_view_t){buffer, first, blocks, 0});
}

static size_t count_elements(const coll_gpu_buffer_t *buffer, int first, int blocks)
{
    size_t count = 0;

    if (buffer->counts == NULL) {
        return buffer->count * (size_t)blocks;
    }
    for (int i = first; i < first + blocks; i++) {
        count += coll_gpu_buffer_count(buffer, i);
    }
    return count;
}

coll_gpu_view_t coll_gpu_view_merge(const coll_gpu_call_t *call, coll_gpu_view_t view)
{
    const coll_gpu_buffer_t *buffer = &call->buffer[view.buffer];

    if (view.blocks > 1 && buffer->displs == NULL && buffer->absent == NULL) {
        view.count = count_elements(buffer, view.first, view.blocks);
        view.blocks = view.count > 0;
    }
    return view;
}

void coll_gpu_view_elements(const coll_gpu_call_t *call, coll_gpu_view_t view, int index,
                            coll_gpu_elements_t *elements)
{
    const coll_gpu_buffer_t *buffer = &call->buffer[view.buffer];
    int block = view.first + index;
    size_t count = view.count != 0 ? view.count : count_elements(buffer, block, 1);

    if (count == 0 || (buffer->absent != NULL && buffer->absent[block])) {
        *elements = (coll_gpu_elements_t){0};
        return;
    }
    elements->count = count;
    elements->type = buffer->types != NULL ? buffer->types[block] : buffer->type;
    coll_gpu_services.type_info(elements->type, &elements->info);

    ptrdiff_t offset = 0;
    if (buffer->displs != NULL) {
        offset = coll_gpu_buffer_displ(buffer, block) *
                 (buffer->types != NULL ? 1 : elements->info.extent);
    } else if (block > 0) {
        offset = (ptrdiff_t)count_elements(buffer, 0, block) * elements->info.extent;
    }
    elements->address = (uintptr_t)buffer->base + (uint64_t)offset;
}

bool coll_gpu_elements_flatten(const coll_gpu_elements_t *elements, coll_gpu_block_t *block)
{
    block->address = elements->address + (uint64_t)elements->info.true_lb;
    block->bytes = elements->count * elements->info.size;
    block->pattern.table = NULL;
    block->pattern.levels = 0;
    if (block->bytes == 0 || elements->info.dense) {
        return true;
    }

    const coll_gpu_layout_t *layout = coll_gpu_services.type_layout(elements->type);
    if (layout == NULL) {
        return false;
    }
    block->address = elements->address + (uint64_t)layout->origin;
    coll_gpu_layout_repeat(layout, elements->count, elements->info.extent, &block->pattern);
    return true;
}

/* Gives each array room for one MPI_Aint a block, which keeps them all aligned. */
static const void *copy_array(const void *array, size_t item_size, int blocks, MPI_Aint **free_room)
{
    void *copy = *free_room;

    if (array == NULL) {
        return NULL;
    }
    *free_room += blocks;
    return memcpy(copy, array, item_size * (size_t)blocks);
}

void *coll_gpu_call_own_arrays(coll_gpu_call_t *call)
{
    const size_t arrays = 4;
    size_t blocks = (size_t)call->buffer[COLL_GPU_SEND].blocks + call->buffer[COLL_GPU_RECV].blocks;
    MPI_Aint *storage = malloc((arrays * blocks + 1) * sizeof *storage);
    MPI_Aint *room = storage;

    for (int i = 0; storage != NULL && i < COLL_GPU_BUFFERS; i++) {
        coll_gpu_buffer_t *b = &call->buffer[i];
        if (b->blocks > 0) {
            size_t count_size = b->wide_counts ? sizeof(size_t) : sizeof(int);
            size_t displ_size = b->wide_displs ? sizeof(MPI_Aint) : sizeof(int);

            b->counts = copy_array(b->counts, count_size, b->blocks, &room);
            b->displs = copy_array(b->displs, displ_size, b->blocks, &room);
            b->absent = copy_array(b->absent, sizeof(bool), b->blocks, &room);
            b->types = copy_array(b->types, sizeof(MPI_Datatype), b->blocks, &room);
        }
    }
    return storage;
}
