/*
 * The functions that Open MPI calls for each collective, and their place in a communicator.
 */
#include "mca/coll_gpu.h"

#include "mca/collectives.h"

static int enter(coll_gpu_call_t *call, MPI_Comm comm, MPI_Request *request,
                 mca_coll_base_module_t *super)
{
    mca_coll_gpu_module_t *module = (mca_coll_gpu_module_t *)super;

    return call->collective->neighborhood
               ? mca_coll_gpu_enter_neighborhood(module, call, request)
               : mca_coll_gpu_hand_over(module, comm, module->team, call, request);
}

#define ENTER(name, family, FORM, comm, request)                                                   \
    coll_gpu_call_t call = {.collective = &coll_gpu_##name, .form = (FORM), CALL_##family};        \
    return enter(&call, comm, request, module)

/* No info key applies to us, and the stock request may be made after the caller has freed it. */
#define X(name, family)                                                                            \
    static int enter_##name(PARAMS_##family MPI_Comm comm, mca_coll_base_module_t *module)         \
    {                                                                                              \
        ENTER(name, family, COLL_GPU_BLOCKING, comm, NULL);                                        \
    }                                                                                              \
    static int enter_i##name(PARAMS_##family MPI_Comm comm, MPI_Request *request,                  \
                             mca_coll_base_module_t *module)                                       \
    {                                                                                              \
        ENTER(name, family, COLL_GPU_NONBLOCKING, comm, request);                                  \
    }                                                                                              \
    static int enter_##name##_init(PARAMS_##family MPI_Comm comm, MPI_Info info,                   \
                                   MPI_Request *request, mca_coll_base_module_t *module)           \
    {                                                                                              \
        (void)info;                                                                                \
        ENTER(name, family, COLL_GPU_PERSISTENT, comm, request);                                   \
    }
COLL_GPU_COLLECTIVES(X, SKIP)
#undef X

static int enter_reduce_local(PARAMS_allreduce mca_coll_base_module_t *module)
{
    ENTER(reduce_local, allreduce, COLL_GPU_BLOCKING, MPI_COMM_SELF, NULL);
}

static void count(mca_coll_base_module_t *stock, int change)
{
    if (stock != NULL && change > 0) {
        OBJ_RETAIN(stock);
    } else if (stock != NULL) {
        OBJ_RELEASE(stock);
    }
}

/* A blocking slot may be lent with its reference, and so has its own. Runs of others share one. */
void mca_coll_gpu_count_references(const mca_coll_base_comm_coll_t *stock, int change)
{
    mca_coll_base_module_t *last = NULL;

#define SHARE(slot)                                                                                \
    if (stock->coll_##slot##_module != last) {                                                     \
        last = stock->coll_##slot##_module;                                                        \
        count(last, change);                                                                       \
    }
#define X(name, family)                                                                            \
    count(stock->coll_##name##_module, change);                                                    \
    SHARE(i##name) SHARE(name##_init)
    COLL_GPU_COLLECTIVES(X, SKIP)
    SHARE(reduce_local)
#undef X
}

/* Gives back the slots that are still ours. */
static int disable(mca_coll_base_module_t *super, ompi_communicator_t *comm)
{
    const mca_coll_base_comm_coll_t *stock = &((mca_coll_gpu_module_t *)super)->stock;

#define SLOT(slot)                                                                                 \
    if (comm->c_coll->coll_##slot##_module == super) {                                             \
        comm->c_coll->coll_##slot = stock->coll_##slot;                                            \
        comm->c_coll->coll_##slot##_module = stock->coll_##slot##_module;                          \
    }
    FOR_EACH_SLOT
#undef SLOT
    return OMPI_SUCCESS;
}

/*
 * A slot that no stock component fills, such as an intercommunicator's scan, stays empty. The table
 * is copied by slot, because what follows the slots differs within a series.
 */
void mca_coll_gpu_install_entry_points(mca_coll_gpu_module_t *module)
{
    const mca_coll_base_comm_coll_t *table = module->comm->c_coll;

#define SLOT(slot)                                                                                 \
    module->stock.coll_##slot = table->coll_##slot;                                                \
    module->stock.coll_##slot##_module = table->coll_##slot##_module;                              \
    if (table->coll_##slot##_module != NULL) {                                                     \
        MCA_COLL_GPU_INSTALL(&module->super, module->comm, slot, enter_##slot);                    \
    }
    FOR_EACH_SLOT
#undef SLOT
    mca_coll_gpu_count_references(&module->stock, 1);
    MCA_COLL_GPU_ON_DISABLE(&module->super, disable);
}
