#include "coll_gpu/memory/probe.h"

#include "coll_gpu/memory/quota.h"

#include <stdatomic.h>

#define WORDS (COLL_GPU_PROBE_BYTES / sizeof(uint64_t))
#define AREA_BYTES ((size_t)COLL_GPU_PROBES * COLL_GPU_PROBE_BYTES) /* a block of its own */
/* The owner's driver is held up while any of its threads frees. */
#define PATIENCE_NS INT64_C(5000000000)
#define POLL_NS 100000

enum {
    FREE,
    CLAIMED,
    WANTS_AREA,
    WANTS_CHECK,
    ANSWERED,
    CLOSED
};

/* Kept to the end, since a free would wait for the application's kernels. */
typedef struct area {
    struct area *next;
    const coll_gpu_context_t *context;
    uint64_t base;
} area_t;

static area_t *areas;

/* No two words are equal, and each bit takes both values. */
static uint64_t word_of_pattern(const coll_gpu_probe_t *probe, size_t index)
{
    return (probe->seed + index) * UINT64_C(0x9e3779b97f4a7c15);
}

void coll_gpu_probe_write_pattern(const coll_gpu_probe_t *probe, uint64_t *words)
{
    for (size_t i = 0; i < WORDS; i++) {
        words[i] = word_of_pattern(probe, i);
    }
}

bool coll_gpu_probe_is_pattern(const coll_gpu_probe_t *probe, const uint64_t *words)
{
    size_t i = 0;

    while (i < WORDS && words[i] == word_of_pattern(probe, i)) {
        i++;
    }
    return i == WORDS;
}

/* Returns whether it is worth looking again. */
static bool doze(const coll_gpu_exports_t *table, int64_t began)
{
    nanosleep(&(struct timespec){.tv_nsec = POLL_NS}, NULL);
    return coll_gpu_nanoseconds() - began < PATIENCE_NS && !coll_gpu_exports_is_abandoned(table);
}

static coll_gpu_status_t judge_silence(const coll_gpu_exports_t *table)
{
    return coll_gpu_exports_is_abandoned(table) ? COLL_GPU_FAILED : COLL_GPU_IN_PROGRESS;
}

static coll_gpu_status_t ask(coll_gpu_exports_t *table, coll_gpu_probe_t *probe, uint32_t wish)
{
    int64_t began = coll_gpu_nanoseconds();

    probe->state = wish;
    coll_gpu_exports_wake_owner(table);
    while (probe->state == wish && doze(table, began)) {
    }
    return probe->state == ANSWERED ? probe->status : judge_silence(table);
}

static coll_gpu_probe_t *claim(coll_gpu_exports_t *table)
{
    coll_gpu_probe_t *probes = coll_gpu_exports_probes(table);
    int64_t began = coll_gpu_nanoseconds();

    do {
        for (int i = 0; i < COLL_GPU_PROBES; i++) {
            if (atomic_compare_exchange_strong(&probes[i].state, &(uint32_t){FREE}, CLAIMED)) {
                return &probes[i];
            }
        }
    } while (doze(table, began));
    return NULL;
}

coll_gpu_status_t coll_gpu_probe_open(coll_gpu_exports_t *table, uint64_t gpu,
                                      coll_gpu_probe_t **opened)
{
    coll_gpu_probe_t *probe = *opened = claim(table);

    if (probe == NULL) {
        return judge_silence(table);
    }
    probe->gpu = gpu;
    probe->seed = coll_gpu_random(); /* so that what an earlier probe has left cannot pass */

    coll_gpu_status_t status = ask(table, probe, WANTS_AREA);
    if (status != COLL_GPU_DONE) {
        coll_gpu_probe_close(table, probe);
    }
    return status;
}

coll_gpu_status_t coll_gpu_probe_check(coll_gpu_exports_t *table, coll_gpu_probe_t *probe)
{
    return ask(table, probe, WANTS_CHECK);
}

void coll_gpu_probe_close(coll_gpu_exports_t *table, coll_gpu_probe_t *probe)
{
    probe->state = CLOSED;
    coll_gpu_exports_wake_owner(table);
}

static const area_t *find_area(const coll_gpu_context_t *context)
{
    area_t *area = areas;

    while (area != NULL && area->context != context) {
        area = area->next;
    }
    if (area != NULL || (area = malloc(sizeof *area)) == NULL) {
        return area;
    }
    *area = (area_t){.next = areas, .context = context};
    if (coll_gpu_device_allocate(AREA_BYTES, &area->base) != COLL_GPU_DONE) {
        free(area);
        return NULL;
    }
    return areas = area;
}

static coll_gpu_status_t offer(const coll_gpu_context_t *context, coll_gpu_probe_t *probe,
                               int index)
{
    const area_t *area = find_area(context);
    coll_gpu_pointer_t pointer;

    COLL_GPU_TRY(area != NULL ? coll_gpu_pointer_query(area->base, &pointer) : COLL_GPU_FALLBACK);
    probe->address = area->base + (uint64_t)index * COLL_GPU_PROBE_BYTES;
    probe->area = (coll_gpu_export_t){.owner = coll_gpu_exports_name(),
                                      .entry = COLL_GPU_AREA_ENTRY,
                                      .allocation = pointer.allocation};
    COLL_GPU_TRY(coll_gpu_handle_export(area->base, &probe->area.handle));
    coll_gpu_exports_list_area(pointer.allocation.id,
                               coll_gpu_ipc_cache_bytes > 0 ? COLL_GPU_CACHED : COLL_GPU_UNCACHED);
    return coll_gpu_bus_id_of(context, &probe->bus_id);
}

static coll_gpu_status_t check(coll_gpu_probe_t *probe)
{
    static uint64_t words[WORDS];

    /* A reset may have taken the area, through no fault of the link. */
    if (coll_gpu_pointer_buffer_id(probe->address) != probe->area.allocation.id) {
        return COLL_GPU_FAILED;
    }
    COLL_GPU_TRY(coll_gpu_copy_aside((uintptr_t)words, probe->address, sizeof words));
    probe->has_come = coll_gpu_probe_is_pattern(probe, words);
    return COLL_GPU_DONE;
}

static coll_gpu_status_t answer(coll_gpu_probe_t *probe, int index, uint32_t wish)
{
    const coll_gpu_context_t *context = coll_gpu_context_on(probe->gpu - coll_gpu_placement.gpu);

    if (context == NULL) {
        return COLL_GPU_FAILED;
    }
    coll_gpu_scope_t scope = coll_gpu_context_use(context);
    coll_gpu_status_t status = wish == WANTS_AREA ? offer(context, probe, index) : check(probe);
    coll_gpu_context_leave(scope);
    return status;
}

void coll_gpu_probe_serve(void)
{
    coll_gpu_probe_t *probes = coll_gpu_exports_probes(NULL);

    for (int i = 0; i < COLL_GPU_PROBES; i++) {
        uint32_t state = probes[i].state;

        if (state == WANTS_AREA || state == WANTS_CHECK) {
            probes[i].status = answer(&probes[i], i, state);
            atomic_compare_exchange_strong(&probes[i].state, &state, ANSWERED);
        }
        if (state == CLOSED) {
            probes[i].state = FREE;
        }
    }
}

void coll_gpu_probe_free_areas(void)
{
    for (area_t *next = NULL; areas != NULL; areas = next) {
        next = areas->next;
        if (coll_gpu_context_is_alive(areas->context)) {
            coll_gpu_scope_t scope = coll_gpu_context_use(areas->context);
            coll_gpu_device_free(areas->base);
            coll_gpu_context_leave(scope);
        }
        free(areas);
    }
}
