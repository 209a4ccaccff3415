#include "coll_gpu/cuda/table.h"

#include "coll_gpu/util.h"

/* For all tables in a context: what the banks and the fragments leave of 64 MiB. */
#define DEVICE_BYTES (2 * COLL_GPU_MIB)

/* An allocation that tables share. It stays, since freeing it would wait for all kernels. */
typedef struct coll_gpu_table_arena {
    struct coll_gpu_table_arena *next;
    uint64_t base;
    uint64_t bytes;
    bool on_device;
    coll_gpu_table_t *tables; /* by rising address */
} arena_t;

static size_t bytes_of(const coll_gpu_table_t *table)
{
    return table->count * sizeof *table->runs;
}

/* Puts the table in the first gap that holds it. */
static bool place(coll_gpu_table_t *table, arena_t *arena)
{
    coll_gpu_table_t **link = &arena->tables;
    uint64_t start = arena->base;

    for (; *link != NULL && start + bytes_of(table) > (*link)->device_runs; link = &(*link)->next) {
        start = (*link)->device_runs + bytes_of(*link);
    }
    if (start + bytes_of(table) > arena->base + arena->bytes) {
        return false;
    }
    table->next = *link;
    table->arena = arena;
    table->device_runs = start;
    *link = table;
    return true;
}

/* The one on the device goes first in the list. */
static CUresult add_arena(coll_gpu_context_t *context, bool on_device, uint64_t bytes)
{
    arena_t *arena = malloc(sizeof *arena);
    arena_t **link = &context->table_arenas;
    CUdeviceptr device = 0;
    void *host = NULL;

    if (arena == NULL) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    CUresult result = on_device
                          ? coll_gpu_cuda.cuMemAlloc(&device, bytes)
                          : coll_gpu_cuda.cuMemHostAlloc(&host, bytes, CU_MEMHOSTALLOC_DEVICEMAP);
    if (result != CUDA_SUCCESS) {
        free(arena);
        return result;
    }
    while (!on_device && *link != NULL) {
        link = &(*link)->next;
    }
    *arena = (arena_t){*link, on_device ? device : (uintptr_t)host, bytes, on_device, NULL};
    *link = arena;
    return CUDA_SUCCESS;
}

/* The ranks have agreed on a path by now, so a full device must not fail the call. */
static CUresult allocate(coll_gpu_table_t *table, coll_gpu_context_t *context)
{
    uint64_t bytes = DEVICE_BYTES;
    CUresult result = CUDA_SUCCESS;

    if (bytes_of(table) <= DEVICE_BYTES &&
        (context->table_arenas == NULL || !context->table_arenas->on_device)) {
        add_arena(context, true, DEVICE_BYTES);
    }
    while (bytes < bytes_of(table)) {
        bytes *= 2;
    }
    for (arena_t **link = &context->table_arenas; result == CUDA_SUCCESS; link = &(*link)->next) {
        result = *link != NULL ? CUDA_SUCCESS : add_arena(context, false, bytes);
        if (result == CUDA_SUCCESS && place(table, *link)) {
            table->context = context;
            break;
        }
    }
    return result;
}

/* A kernel in the table's former context may still be reading it. */
static void move_out(coll_gpu_table_t *table)
{
    const coll_gpu_context_t *former = table->context;

    if (former != NULL && coll_gpu_context_is_alive(former)) {
        coll_gpu_scope_t scope = coll_gpu_context_enter(former->handle);
        coll_gpu_cuda.cuStreamSynchronize(former->stream);
        coll_gpu_context_leave(scope);
    }
    coll_gpu_table_evict(table);
}

CUresult coll_gpu_table_upload(coll_gpu_table_t *table, coll_gpu_context_t *context)
{
    if (table->context == context) {
        return CUDA_SUCCESS;
    }
    move_out(table);

    CUresult result = allocate(table, context);
    if (result == CUDA_SUCCESS) {
        result = coll_gpu_cuda.cuMemcpyAsync(table->device_runs, (uintptr_t)table->runs,
                                             bytes_of(table), context->stream);
    }
    if (result == CUDA_SUCCESS) {
        result = coll_gpu_cuda.cuStreamSynchronize(context->stream);
    }
    if (result != CUDA_SUCCESS) {
        move_out(table);
    }
    return result;
}

void coll_gpu_table_evict(coll_gpu_table_t *table)
{
    if (table->context != NULL) {
        coll_gpu_table_t **link = &table->arena->tables;

        while (*link != table) {
            link = &(*link)->next;
        }
        *link = table->next;
        table->context = NULL;
    }
}

void coll_gpu_table_free_all(coll_gpu_context_t *context, bool alive)
{
    while (context->table_arenas != NULL) {
        arena_t *arena = context->table_arenas;

        while (arena->tables != NULL) {
            coll_gpu_table_evict(arena->tables);
        }
        if (alive && arena->on_device) {
            coll_gpu_cuda.cuMemFree(arena->base);
        } else if (alive) {
            coll_gpu_cuda.cuMemFreeHost((void *)(uintptr_t)arena->base);
        }
        context->table_arenas = arena->next;
        free(arena);
    }
}
