/*
 * Lends a communicator's blocking slots back to the stock components, for one blocking stock call.
 *
 * Stock code may call the communicator's table again, and may rewrite it. Before 5.0 coll/han
 * declines a communicator by putting its predecessor in the slots that hold han, and calling the
 * slot. If that held us, the call would come back to han for ever. So stock code sees the slots as
 * they would be without us, and what it leaves in them is what we call from then on.
 *
 * No other thread reads these slots meanwhile, as a communicator has one blocking call at a time.
 * The nonblocking slots stay ours: progress may use them for an MPI_Comm_idup, which must come
 * through us on all ranks or on none. No stock component calls one of them from the same slot.
 */
#include "mca/coll_gpu.h"

#include "mca/collectives.h"

void mca_coll_gpu_lend_slots(mca_coll_gpu_module_t *module, mca_coll_base_comm_coll_t *ours)
{
    mca_coll_base_comm_coll_t *table = module->comm->c_coll;

#define X(name, family)                                                                            \
    ours->coll_##name = NULL;                                                                      \
    if (table->coll_##name##_module == &module->super) {                                           \
        ours->coll_##name = table->coll_##name;                                                    \
        table->coll_##name = module->stock.coll_##name;                                            \
        table->coll_##name##_module = module->stock.coll_##name##_module;                          \
    }
    MCA_COLL_GPU_COLLECTIVES(X)
#undef X
}

static void hold_instead(mca_coll_base_module_t **held, mca_coll_base_module_t *successor)
{
    if (*held != successor && !MCA_COLL_GPU_SLOTS_HOLD_MODULES) {
        OBJ_RETAIN(successor);
        OBJ_RELEASE(*held);
    }
    *held = successor;
}

void mca_coll_gpu_reclaim_slots(mca_coll_gpu_module_t *module,
                                const mca_coll_base_comm_coll_t *ours)
{
    mca_coll_base_comm_coll_t *table = module->comm->c_coll;

#define X(name, family)                                                                            \
    if (ours->coll_##name != NULL) {                                                               \
        module->stock.coll_##name = table->coll_##name;                                            \
        hold_instead(&module->stock.coll_##name##_module, table->coll_##name##_module);            \
        table->coll_##name = ours->coll_##name;                                                    \
        table->coll_##name##_module = &module->super;                                              \
    }
    MCA_COLL_GPU_COLLECTIVES(X)
#undef X
}
