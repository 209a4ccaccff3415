#include "coll_gpu/device/table.h"

#include "coll_gpu/util.h"

/* For all tables in a context: what the banks and the fragments leave of 64 MiB. */
#define DEVICE_BYTES (2 * COLL_GPU_MIB)

/* An allocation that copies share. It stays, since freeing it would wait for all kernels. */
typedef struct arena {
    struct arena *next;
    coll_gpu_context_t *context;
    uint64_t base;
    uint64_t bytes;
    bool on_device;
    struct coll_gpu_table_copy *copies; /* by rising address */
} arena_t;

typedef struct coll_gpu_table_copy {
    struct coll_gpu_table_copy *next;    /* in the arena */
    struct coll_gpu_table_copy *sibling; /* of the same table */
    coll_gpu_table_t *table;
    arena_t *arena;
    uint64_t address;
} copy_t;

static arena_t *arenas; /* those on a device come first */

static size_t bytes_of(const coll_gpu_table_t *table)
{
    return table->count * sizeof *table->runs;
}

/* Puts the copy in the first gap that holds it. */
static bool place(copy_t *copy, arena_t *arena)
{
    copy_t **link = &arena->copies;
    uint64_t start = arena->base;

    for (; *link != NULL && start + bytes_of(copy->table) > (*link)->address;
         link = &(*link)->next) {
        start = (*link)->address + bytes_of((*link)->table);
    }
    if (start + bytes_of(copy->table) > arena->base + arena->bytes) {
        return false;
    }
    copy->next = *link;
    copy->arena = arena;
    copy->address = start;
    *link = copy;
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
static coll_gpu_status_t allocate(copy_t *copy, coll_gpu_context_t *context)
{
    const coll_gpu_table_t *table = copy->table;
    uint64_t bytes = DEVICE_BYTES;
    arena_t **link = NULL;

    if (bytes_of(table) <= DEVICE_BYTES) {
        coll_gpu_table_reserve(context);
    }
    for (link = &arenas; *link != NULL; link = &(*link)->next) {
        if ((*link)->context == context && place(copy, *link)) {
            return COLL_GPU_DONE;
        }
    }
    while (bytes < bytes_of(table)) {
        bytes *= 2;
    }
    COLL_GPU_TRY(add_arena(link, context, false, bytes));
    place(copy, *link);
    return COLL_GPU_DONE;
}

/* Returns its sibling. */
static copy_t *discard(copy_t *copy)
{
    copy_t *sibling = copy->sibling;

    if (copy->arena != NULL) {
        copy_t **link = &copy->arena->copies;

        while (*link != copy) {
            link = &(*link)->next;
        }
        *link = copy->next;
    }
    free(copy);
    return sibling;
}

void coll_gpu_table_evict(coll_gpu_table_t *table)
{
    while (table->copies != NULL) {
        table->copies = discard(table->copies);
    }
}

static const copy_t *find_copy(const coll_gpu_table_t *table, const coll_gpu_context_t *context)
{
    const copy_t *copy = table->copies;

    while (copy != NULL && copy->arena->context != context) {
        copy = copy->sibling;
    }
    return copy;
}

static coll_gpu_status_t add_copy(coll_gpu_table_t *table, coll_gpu_context_t *context)
{
    COLL_GPU_TRY(coll_gpu_context_need_stream(context));

    copy_t *copy = malloc(sizeof *copy);
    if (copy == NULL) {
        return COLL_GPU_FALLBACK;
    }
    *copy = (copy_t){.sibling = table->copies, .table = table};

    coll_gpu_status_t status = allocate(copy, context);
    if (status == COLL_GPU_DONE) {
        status =
            coll_gpu_context_copy(context, copy->address, (uintptr_t)table->runs, bytes_of(table));
    }
    if (status != COLL_GPU_DONE) {
        CU_CALL(cuStreamSynchronize, context->side_stream); /* before its room serves another */
    }
    table->copies = status == COLL_GPU_DONE ? copy : discard(copy);
    return status;
}

coll_gpu_status_t coll_gpu_table_upload(coll_gpu_table_t *table, coll_gpu_context_t *context)
{
    COLL_GPU_TRY(find_copy(table, context) != NULL ? COLL_GPU_DONE : add_copy(table, context));
    table->device_runs = find_copy(table, context)->address;
    return COLL_GPU_DONE;
}

uint64_t coll_gpu_table_on_device(const coll_gpu_table_t *table, const coll_gpu_context_t *context)
{
    const copy_t *copy = find_copy(table, context);

    return copy != NULL && copy->arena->on_device ? copy->address : 0;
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

        while (arena->copies != NULL) {
            coll_gpu_table_evict(arena->copies->table);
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
