/* User objects: counted references to something of the application's, and its destructor. */
#include "graph.h"

#include <limits.h>
#include <stdlib.h>

struct CUuserObject_st {
    CUhostFn destroy;
    void *argument;
    uint64_t references;
};

struct sim_reference {
    CUuserObject object;
    unsigned count;
    sim_reference_t *next;
};

static bool is_count(unsigned count)
{
    return count > 0 && count <= INT_MAX;
}

/* No call waits for a destructor, so it is deferred like queued work. */
static void *destroy_later(void *argument)
{
    static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    CUuserObject object = argument;
    sim_lock();
    sim_sleep(&never, sim_now() + sim_settings.delay_ns);
    sim_call_host(object->destroy, object->argument);
    sim_unlock();
    free(object);
    return NULL;
}

static void release(CUuserObject object, unsigned count)
{
    object->references -= count;
    if (!object->references) {
        sim_start_thread(destroy_later, object);
    }
}

CUresult sim_references_add(sim_reference_t **list, CUuserObject object, unsigned count, bool move)
{
    SIM_REQUIRE(object && is_count(count) && object->references >= (move ? count : 1));
    sim_reference_t *reference = sim_calloc(sizeof *reference);
    *reference = (sim_reference_t){object, count, *list};
    *list = reference;
    object->references += move ? 0 : count;
    return CUDA_SUCCESS;
}

sim_reference_t *sim_references_copy(const sim_reference_t *list)
{
    sim_reference_t *copy = NULL;
    for (; list; list = list->next) {
        sim_references_add(&copy, list->object, list->count, false);
    }
    return copy;
}

void sim_references_release(sim_reference_t *list)
{
    for (sim_reference_t *next; list; list = next) {
        next = list->next;
        release(list->object, list->count);
        free(list);
    }
}

CUresult cuUserObjectCreate(CUuserObject *object_out, void *ptr, CUhostFn destroy,
                            unsigned initialRefcount, unsigned flags)
{
    SIM_ENTER(SIM_NEED_INIT);
    SIM_REQUIRE(object_out && destroy && is_count(initialRefcount) &&
                flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    *object_out = sim_calloc(sizeof **object_out);
    **object_out = (struct CUuserObject_st){destroy, ptr, initialRefcount};
    return CUDA_SUCCESS;
}

CUresult cuUserObjectRelease(CUuserObject object, unsigned count)
{
    SIM_ENTER(SIM_NEED_INIT);
    SIM_REQUIRE(object && is_count(count) && count <= object->references);
    release(object, count);
    return CUDA_SUCCESS;
}
