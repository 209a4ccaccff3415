#include "coll_gpu/device/table.h"

#include "coll_gpu/util.h"

/* For all tables in a context: what the banks and the fragments leave of 64 MiB. */
#define DEVICE_BYTES (2 * COLL_GPU_MIB)

/* An allocation that tables share. It stays, since freeing it would wait for all kernels. */
typedef struct coll_gpu_table_arena {
    struct coll_gpu_table_arena *next;
    coll_gpu_context_t *context;
    uint64_t base;
    uint64_t bytes;
    bool on_device;
    coll_gpu_table_t *tables; /* by rising address */
} arena_t;

static arena_t *arenas; /* those on a device come first */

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
    table->context = arena->context;
    table->device_runs = start;
    *link = table;
    return true;
}

static coll_gpu_status_t add_arena(arena_t **link, coll_gpu_context_t *context, bool on_device,
                                   uint64_t bytes)
{
    arena_t *arena = malloc(sizeof *arena);
    CUdeviceptr device = 0;

    if (arena == NULL) {
        return COLL_GPU_FALLBACK;
    }
    coll_gpu_status_t status =
        on_device ? CU_CALL(cuMemAlloc, &device, bytes)
                  : CU_CALL(cuMemAllocManaged, &device, bytes, CU_MEM_ATTACH_GLOBAL);
    if (status != COLL_GPU_DONE) {
        free(arena);
        return status;
    }
    *arena = (arena_t){*link, context, device, bytes, on_device, NULL};
    *link = arena;
    return COLL_GPU_DONE;
}

void coll_gpu_table_reserve(coll_gpu_context_t *context)
{
    const arena_t *arena = arenas;

    while (arena != NULL && (arena->context != context || !arena->on_device)) {
        arena = arena->next;
    }
    if (arena == NULL) {
        add_arena(&arenas, context, true, DEVICE_BYTES);
    }
}

/* The ranks have agreed on a path by now, so a full device must not fail the call. */
static coll_gpu_status_t allocate(coll_gpu_table_t *table, coll_gpu_context_t *context)
{
    uint64_t bytes = DEVICE_BYTES;
    arena_t **link = NULL;

    if (bytes_of(table) <= DEVICE_BYTES) {
        coll_gpu_table_reserve(context);
    }
    for (link = &arenas; *link != NULL; link = &(*link)->next) {
        if ((*link)->context == context && place(table, *link)) {
            return COLL_GPU_DONE;
        }
    }
    while (bytes < bytes_of(table)) {
        bytes *= 2;
    }
    COLL_GPU_TRY(add_arena(link, context, false, bytes));
    place(table, *link);
    return COLL_GPU_DONE;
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

/* A kernel in the table's former context may still be reading it, on any of its readers. */
static void move_out(coll_gpu_table_t *table)
{
    const coll_gpu_context_t *former = table->context;

    if (former != NULL && coll_gpu_context_is_alive(former)) {
        coll_gpu_scope_t scope = coll_gpu_context_enter(former->handle);

        for (int i = 0; i < COLL_GPU_STREAMS; i++) {
            if ((table->readers >> i & 1) != 0) {
                CU_CALL(cuStreamSynchronize, former->streams[i]);
            }
        }
        coll_gpu_context_leave(scope);
    }
    coll_gpu_table_evict(table);
}

coll_gpu_status_t coll_gpu_table_upload(coll_gpu_table_t *table, coll_gpu_context_t *context,
                                        CUstream reader)
{
    unsigned readers = 1U << coll_gpu_stream_index(context, reader);

    if (table->context == context) {
        table->readers |= readers;
        return COLL_GPU_DONE;
    }
    if (table->holds > 0 && table->context != NULL && coll_gpu_context_is_alive(table->context)) {
        return coll_gpu_driver_status(CUDA_ERROR_CONTEXT_ALREADY_IN_USE);
    }
    move_out(table);
    table->readers = readers | 1U << coll_gpu_stream_index(context, context->stream);
    COLL_GPU_TRY(allocate(table, context));

    coll_gpu_status_t result =
        coll_gpu_context_copy(context, table->device_runs, (uintptr_t)table->runs, bytes_of(table));
    if (result != COLL_GPU_DONE) {
        move_out(table);
    }
    return result;
}

void coll_gpu_table_retire(coll_gpu_layout_t *layout)
{
    layout->pattern.table->orphan = layout;
    layout->pattern.table->holds++;
    coll_gpu_table_let_go(layout->pattern.table);
}

void coll_gpu_table_let_go(coll_gpu_table_t *table)
{
    if (--table->holds == 0 && table->orphan != NULL) {
        coll_gpu_table_evict(table);
        coll_gpu_layout_destroy(table->orphan);
    }
}

void coll_gpu_table_free_all(void)
{
    while (arenas != NULL) {
        arena_t *arena = arenas;

        while (arena->tables != NULL) {
            coll_gpu_table_evict(arena->tables);
        }
        if (coll_gpu_context_is_alive(arena->context)) {
            coll_gpu_scope_t scope = coll_gpu_context_use(arena->context);
            CU_CALL(cuMemFree, arena->base);
            coll_gpu_context_leave(scope);
        }
        arenas = arena->next;
        free(arena);
    }
}
