/*
 * The functions that Open MPI calls for each collective, and the way back to the stock ones. All
 * are made from the list in collectives.h.
 */
#include "mca/coll_gpu.h"

#include <ompi/mca/coll/base/coll_base_util.h>
#include <ompi/mca/topo/base/base.h>

#include "mca/collectives.h"

static int hand_over(mca_coll_gpu_module_t *module, coll_gpu_call_t *call, MPI_Request *request)
{
    return call->form == COLL_GPU_BLOCKING ? coll_gpu_run(module->team, call)
                                           : mca_coll_gpu_submit(module, call, request);
}

/*
 * The block of an MPI_PROC_NULL neighbor may lie outside the buffer. So it gets a count of 0, or
 * where all blocks have one count is marked as absent.
 */
static int hand_over_on_grid(mca_coll_gpu_module_t *module, coll_gpu_call_t *call,
                             MPI_Request *request)
{
    int blocks = call->buffer[COLL_GPU_RECV].blocks;
    mca_coll_gpu_count_t counts[COLL_GPU_BUFFERS][blocks + 1];
    int neighbors[blocks + 1];
    bool absent[blocks + 1];

    mca_coll_gpu_services.neighbors(module, neighbors);
    for (int i = 0; i < blocks; i++) {
        absent[i] = neighbors[i] == MPI_PROC_NULL;
    }
    for (int b = 0; b < COLL_GPU_BUFFERS; b++) {
        coll_gpu_buffer_t *buffer = &call->buffer[b];

        if (buffer->counts == NULL) {
            buffer->absent = absent;
            continue;
        }
        for (int i = 0; i < blocks; i++) {
            counts[b][i] = absent[i] ? 0 : (mca_coll_gpu_count_t)coll_gpu_buffer_count(buffer, i);
        }
        buffer->counts = counts[b];
        buffer->wide_counts = sizeof counts[b][0] > sizeof(int);
    }
    return hand_over(module, call, request);
}

static int enter(coll_gpu_call_t *call, MPI_Request *request, mca_coll_base_module_t *super)
{
    mca_coll_gpu_module_t *module = (mca_coll_gpu_module_t *)super;

    if (call->collective->neighborhood) {
        int error = mca_topo_base_neighbor_count(module->comm, &call->buffer[COLL_GPU_RECV].blocks,
                                                 &call->buffer[COLL_GPU_SEND].blocks);
        if (error != OMPI_SUCCESS) {
            return error;
        }
        if (OMPI_COMM_IS_CART(module->comm)) {
            return hand_over_on_grid(module, call, request);
        }
    }
    return hand_over(module, call, request);
}

#define ENTER(name, family, FORM, request)                                                         \
    coll_gpu_call_t call = {.collective = &coll_gpu_##name, .form = (FORM), CALL_##family};        \
    return enter(&call, request, module)

/* No info key applies to us, and the stock request may be made after the caller has freed it. */
#define X(name, family)                                                                            \
    static int enter_##name(PARAMS_##family MPI_Comm comm, mca_coll_base_module_t *module)         \
    {                                                                                              \
        (void)comm;                                                                                \
        ENTER(name, family, COLL_GPU_BLOCKING, NULL);                                              \
    }                                                                                              \
    static int enter_i##name(PARAMS_##family MPI_Comm comm, MPI_Request *request,                  \
                             mca_coll_base_module_t *module)                                       \
    {                                                                                              \
        (void)comm;                                                                                \
        ENTER(name, family, COLL_GPU_NONBLOCKING, request);                                        \
    }                                                                                              \
    static int enter_##name##_init(PARAMS_##family MPI_Comm comm, MPI_Info info,                   \
                                   MPI_Request *request, mca_coll_base_module_t *module)           \
    {                                                                                              \
        (void)comm;                                                                                \
        (void)info;                                                                                \
        ENTER(name, family, COLL_GPU_PERSISTENT, request);                                         \
    }
MCA_COLL_GPU_COLLECTIVES(X)
#undef X

static int enter_reduce_local(PARAMS_allreduce mca_coll_base_module_t *module)
{
    ENTER(reduce_local, allreduce, COLL_GPU_BLOCKING, NULL);
}

#define STOCK(slot, ...) stock->coll_##slot(__VA_ARGS__ stock->coll_##slot##_module)

static int dispatch(mca_coll_gpu_module_t *module, const coll_gpu_call_t *call,
                    MPI_Request *request)
{
    const mca_coll_base_comm_coll_t *stock = &module->stock;
    const coll_gpu_buffer_t *send = &call->buffer[COLL_GPU_SEND];
    const coll_gpu_buffer_t *recv = &call->buffer[COLL_GPU_RECV];
    MPI_Comm comm = module->comm;

    switch (call->collective->id) {
#define X(name, family)                                                                            \
    case COLL_GPU_ID_##name:                                                                       \
        return call->form == COLL_GPU_BLOCKING ? STOCK(name, ARGS_##family comm, )                 \
               : call->form == COLL_GPU_NONBLOCKING                                                \
                   ? STOCK(i##name, ARGS_##family comm, request, )                                 \
                   : STOCK(name##_init, ARGS_##family comm, MPI_INFO_NULL, request, );
        MCA_COLL_GPU_COLLECTIVES(X)
#undef X
    default:
        return STOCK(reduce_local, ARGS_allreduce);
    }
}

/* Threads may use a communicator of one rank at once, as MPI_Reduce_local does. */
static int dispatch_blocking(mca_coll_gpu_module_t *module, const coll_gpu_call_t *call)
{
    mca_coll_base_comm_coll_t ours;

    if (ompi_comm_size(module->comm) == 1) {
        return dispatch(module, call, NULL);
    }
    mca_coll_gpu_lend_slots(module, &ours);
    int error = dispatch(module, call, NULL);
    mca_coll_gpu_reclaim_slots(module, &ours);
    return error;
}

int mca_coll_gpu_call_stock(mca_coll_gpu_module_t *module, const coll_gpu_call_t *call,
                            MPI_Request *request)
{
    if (call->form == COLL_GPU_BLOCKING) {
        return dispatch_blocking(module, call);
    }
    /*
     * libnbc draws no tag on a rank that has nothing to do in an in-place v or w call, and so falls
     * out of step with the others. Every persistent call comes here, even if the GPU runs it. But
     * a rank without the component would draw none for the empty calls in which no rank does.
     */
    int32_t tag = module->comm->c_nbc_tag;
    int error = dispatch(module, call, request);
    if (module->comm->c_nbc_tag == tag && coll_gpu_team_all_have_component(module->team)) {
        ompi_coll_base_nbc_reserve_tags(module->comm, 1);
    }
    return error;
}

#define X(name, family) SLOT(name) SLOT(i##name) SLOT(name##_init)
#define FOR_EACH_SLOT MCA_COLL_GPU_COLLECTIVES(X) SLOT(reduce_local)

static bool retain(mca_coll_base_module_t *stock)
{
    if (stock != NULL) {
        OBJ_RETAIN(stock);
    }
    return stock != NULL;
}

static void release(mca_coll_base_module_t *stock)
{
    if (stock != NULL) {
        OBJ_RELEASE(stock);
    }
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
    if (retain(table->coll_##slot##_module)) {                                                     \
        MCA_COLL_GPU_INSTALL(&module->super, module->comm, slot, enter_##slot);                    \
    }
    FOR_EACH_SLOT
#undef SLOT
    MCA_COLL_GPU_ON_DISABLE(&module->super, disable);
}

void mca_coll_gpu_release_stock(mca_coll_gpu_module_t *module)
{
#define SLOT(slot) release(module->stock.coll_##slot##_module);
    FOR_EACH_SLOT
#undef SLOT
}
