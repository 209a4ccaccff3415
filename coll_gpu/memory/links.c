#include "coll_gpu/memory/links.h"

#include "coll_gpu/device/launch.h"
#include "coll_gpu/memory/pool.h"
#include "coll_gpu/memory/probe.h"

#include <string.h>

#define MOST_PAIRS 1024

/* By GPU and not by context, since a link outlasts a reset. */
static struct pair {
    uint64_t from, to;
    coll_gpu_link_t link;
} pairs[MOST_PAIRS];
static size_t pair_count;

/* By a kernel, as a call would. No work on the side stream ever waits for the application. */
static coll_gpu_status_t copy(coll_gpu_context_t *context, uint64_t to, uint64_t from)
{
    static coll_gpu_launch_t launch;

    COLL_GPU_TRY(coll_gpu_context_need_stream(context));
    coll_gpu_launch_begin(&launch, context, (coll_gpu_arithmetic_t){COLL_GPU_UINT8, COLL_GPU_COPY},
                          COLL_GPU_SMALL, (coll_gpu_policy_t){COLL_GPU_DIRECT});
    launch.stream = context->side_stream;
    launch.spans_gpus = true;
    coll_gpu_launch_copy(&launch, &(coll_gpu_operand_t){.address = from},
                         &(coll_gpu_operand_t){.address = to}, COLL_GPU_PROBE_BYTES);
    COLL_GPU_TRY(coll_gpu_launch_end(&launch, NULL, 0));

    /* The kernel must have ended before its memory is given back, even if one wait has failed. */
    coll_gpu_status_t status = coll_gpu_stream_synchronize(launch.stream);
    return status == COLL_GPU_DONE ? status : coll_gpu_stream_synchronize(launch.stream);
}

/* Writes the pattern, and reads it back if calls would read too. */
static coll_gpu_status_t pass_pattern(coll_gpu_context_t *context, coll_gpu_exports_t *table,
                                      coll_gpu_probe_t *probe, uint64_t area,
                                      coll_gpu_staging_t *scratch, coll_gpu_link_t *link)
{
    uint64_t *words = (uint64_t *)scratch->region.base;

    coll_gpu_probe_write_pattern(probe, words);
    COLL_GPU_TRY(copy(context, area, scratch->address));
    COLL_GPU_TRY(coll_gpu_probe_check(table, probe));
    if (probe->has_come && *link != COLL_GPU_PCIE) {
        memset(words, 0, COLL_GPU_PROBE_BYTES);
        COLL_GPU_TRY(copy(context, scratch->address, area));
    }
    *link = probe->has_come && coll_gpu_probe_is_pattern(probe, words) ? *link : COLL_GPU_FAULTY;
    return COLL_GPU_DONE;
}

static coll_gpu_status_t test(coll_gpu_context_t *context, coll_gpu_exports_t *table,
                              coll_gpu_probe_t *probe, coll_gpu_link_t *link)
{
    coll_gpu_mapping_t *mapping = NULL;
    coll_gpu_bus_id_t own;

    COLL_GPU_TRY(coll_gpu_bus_id_of(context, &own));
    *link = coll_gpu_link_between(&own, &probe->bus_id);
    if (*link > COLL_GPU_PCIE) {
        return COLL_GPU_DONE;
    }
    COLL_GPU_TRY(coll_gpu_ipc_map(context, &probe->area, COLL_GPU_MAY_CLOSE, &mapping));

    coll_gpu_staging_t *scratch = coll_gpu_pool_take(COLL_GPU_PROBE_BYTES);
    coll_gpu_status_t status =
        scratch != NULL && coll_gpu_pool_pin(scratch, true) != 0
            ? pass_pattern(context, table, probe, coll_gpu_ipc_address(mapping, probe->address),
                           scratch, link)
            : COLL_GPU_FALLBACK;
    coll_gpu_pool_give_back(scratch);
    coll_gpu_ipc_release(mapping);
    return status;
}

static coll_gpu_status_t learn(coll_gpu_context_t *context, const coll_gpu_export_t *exported,
                               coll_gpu_link_t *link)
{
    coll_gpu_exports_t *table = coll_gpu_exports_attach(exported->owner);

    if (table == NULL) {
        return COLL_GPU_FALLBACK;
    }
    coll_gpu_probe_t *probe = NULL;
    coll_gpu_status_t status = coll_gpu_probe_open(table, exported->gpu, &probe);
    if (status == COLL_GPU_DONE) {
        status = test(context, table, probe, link);
        coll_gpu_probe_close(table, probe);
    }
    coll_gpu_exports_detach(table);
    return status;
}

coll_gpu_status_t coll_gpu_links_find(coll_gpu_context_t *context,
                                      const coll_gpu_export_t *exported, bool may_wait,
                                      coll_gpu_link_t *link)
{
    uint64_t own = coll_gpu_gpu_of(context);

    *link = COLL_GPU_SAME_GPU;
    if (exported->gpu == own) {
        return COLL_GPU_DONE;
    }
    for (const struct pair *pair = pairs; pair < pairs + pair_count; pair++) {
        if (pair->to == exported->gpu && pair->from == own) {
            *link = pair->link;
            return COLL_GPU_DONE;
        }
    }
    COLL_GPU_TRY(may_wait && pair_count < MOST_PAIRS ? learn(context, exported, link)
                                                     : COLL_GPU_FAILED);
    pairs[pair_count++] = (struct pair){own, exported->gpu, *link};
    return COLL_GPU_DONE;
}

bool coll_gpu_links_any_is_faulty(void)
{
    for (const struct pair *pair = pairs; pair < pairs + pair_count; pair++) {
        if (pair->link == COLL_GPU_FAULTY) {
            return true;
        }
    }
    return false;
}

coll_gpu_reason_t coll_gpu_links_map(coll_gpu_context_t *context, const coll_gpu_export_t *exported,
                                     unsigned flags, coll_gpu_mapping_t **mapping)
{
#define X(constant, name, reason) COLL_GPU_##reason,
    static const uint8_t refusals[] = {COLL_GPU_LINKS(X)};
#undef X
    coll_gpu_link_t link = COLL_GPU_UNLINKED;
    coll_gpu_status_t status =
        coll_gpu_links_find(context, exported, (flags & COLL_GPU_MAY_CLOSE) != 0, &link);

    *mapping = NULL;
    if (status != COLL_GPU_DONE) {
        /* Silence is no refusal, or it would keep the communicator off a sound link for good. */
        return status == COLL_GPU_IN_PROGRESS ? COLL_GPU_SILENT_PEER
                                              : coll_gpu_driver_reason(status, COLL_GPU_NO_IPC);
    }
    if (link > (exported->only_written ? COLL_GPU_PCIE : COLL_GPU_NVLINK)) {
        return refusals[link];
    }
    return coll_gpu_driver_reason(coll_gpu_ipc_map(context, exported, flags, mapping),
                                  coll_gpu_is_span(&exported->allocation) ? COLL_GPU_NO_SOCKET
                                                                          : COLL_GPU_NO_IPC);
}
