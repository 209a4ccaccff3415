/*
 * Listens to UCX's memory events, so that peers close their mappings before an allocation is freed
 * and not after. UCX hooks CUDA's frees for its own caches, if it has CUDA support and its
 * configuration lets it. This only listens: it neither loads UCX nor has it install a hook.
 */
#include "mca/coll_gpu.h"

#if __has_include(<ucm/api/ucm.h>)

#include "coll_gpu/memory/exports.h"
#include <ucm/api/ucm.h>

#define PRIORITY 1000 /* that of UCX's own caches; all handlers run before the free */

static void *library;

/* Runs on the thread that frees. */
static void before_free(ucm_event_type_t type, ucm_event_t *event, void *unused)
{
    (void)type;
    (void)unused;
    coll_gpu_exports_recall((uintptr_t)event->mem_type.address, event->mem_type.size);
}

void mca_coll_gpu_events_start(void)
{
    library = dlopen("libucm.so.0", RTLD_LAZY | RTLD_NOLOAD);
    if (library != NULL) {
        int events = UCM_EVENT_MEM_TYPE_FREE | UCM_EVENT_FLAG_NO_INSTALL;

        /* If UCX refuses, as under UCX_MEM_EVENTS=no, the reaper finds the frees a little later. */
        coll_gpu_exports_may_be_hooked =
            FIND(library, ucm_set_event_handler)(events, PRIORITY, before_free, NULL) == UCS_OK;
    }
}

void mca_coll_gpu_events_stop(void)
{
    if (library != NULL) {
        /* This waits for any thread that is in the handler. */
        FIND(library, ucm_unset_event_handler)(UCM_EVENT_MEM_TYPE_FREE, before_free, NULL);
        coll_gpu_exports_may_be_hooked = false;
        dlclose(library);
        library = NULL;
    }
}

#else

void mca_coll_gpu_events_start(void)
{
}

void mca_coll_gpu_events_stop(void)
{
}

#endif
