/*
 * The way back to the stock components. A blocking call lends them the blocking slots meanwhile.
 *
 * Stock code may call the communicator's table again, and may rewrite it. Before 5.0 coll/han
 * declines a communicator by putting its predecessor in the slots that hold han, and calling the
 * slot. If that held us, the call would come back to han for ever. So stock code sees the slots as
 * they would be without us, and what it leaves in them is what we call from then on.
 *
 * coll/inter makes its calls out of blocking ones on the local group's communicator, which nothing
 * else uses meanwhile. Its slots are lent too, since we have readied the buffers already.
 *
 * No other thread reads these slots meanwhile, as a communicator has one blocking call at a time.
 * The nonblocking slots stay ours: progress may use them for an MPI_Comm_idup, which must come
 * through us on all ranks or on none. No stock component calls one of them from the same slot.
 */
#include "mca/coll_gpu.h"

#include <ompi/mca/coll/base/coll_base_util.h>

#include "mca/collectives.h"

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
        COLL_GPU_COLLECTIVES(X, SKIP)
#undef X
    default:
        return STOCK(reduce_local, ARGS_allreduce);
    }
}

static void hold_instead(mca_coll_base_module_t **held, mca_coll_base_module_t *successor)
{
    if (*held != successor && !MCA_COLL_GPU_SLOTS_HOLD_MODULES) {
        OBJ_RETAIN(successor);
        OBJ_RELEASE(*held);
    }
    *held = successor;
}

/* The slots are `module`'s, and the call is `owner`'s. */
/* NOLINTNEXTLINE(misc-no-recursion): one level */
static int dispatch_with_slots_lent(mca_coll_gpu_module_t *module, mca_coll_gpu_module_t *owner,
                                    const coll_gpu_call_t *call)
{
    mca_coll_gpu_module_t *local = mca_coll_gpu_local_module(module);
    mca_coll_base_comm_coll_t *table = module->comm->c_coll;
    mca_coll_base_comm_coll_t ours;

#define LEND(name, family)                                                                         \
    ours.coll_##name = NULL;                                                                       \
    if (table->coll_##name##_module == &module->super) {                                           \
        ours.coll_##name = table->coll_##name;                                                     \
        table->coll_##name = module->stock.coll_##name;                                            \
        table->coll_##name##_module = module->stock.coll_##name##_module;                          \
    }
#define RECLAIM(name, family)                                                                      \
    if (ours.coll_##name != NULL) {                                                                \
        module->stock.coll_##name = table->coll_##name;                                            \
        hold_instead(&module->stock.coll_##name##_module, table->coll_##name##_module);            \
        table->coll_##name = ours.coll_##name;                                                     \
        table->coll_##name##_module = &module->super;                                              \
    }
    COLL_GPU_COLLECTIVES(LEND, SKIP)
    int error =
        local != NULL ? dispatch_with_slots_lent(local, owner, call) : dispatch(owner, call, NULL);
    COLL_GPU_COLLECTIVES(RECLAIM, SKIP)
    return error;
}

int mca_coll_gpu_call_stock(mca_coll_gpu_module_t *module, const coll_gpu_call_t *call,
                            MPI_Request *request)
{
    if (call->form == COLL_GPU_BLOCKING) {
        /* Threads may use a communicator of one rank at once, as MPI_Reduce_local does. */
        return ompi_comm_size(module->comm) == 1 && !OMPI_COMM_IS_INTER(module->comm)
                   ? dispatch(module, call, NULL)
                   : dispatch_with_slots_lent(module, module, call);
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
