#include "coll_gpu/task/stock.h"

#include "coll_gpu/plan/fragment.h"

/* Measured: where staging and UCX break even. All but the last are of a block. */
#define SHORT_PAIR (UINT64_C(12) << 10)
#define SHORT_SCATTER (UINT64_C(32) << 10)
#define SHORT_IN_TURNS (UINT64_C(1152) << 10)
#define SHORT_BETWEEN_GROUPS (8 * COLL_GPU_MIB)
/* glibc takes no notice of a block of 32 MiB or more. */
#define LARGEST_KEPT (31 * COLL_GPU_MIB)

/* Open MPI copies such a buffer to or from the rank's other one with the CPU. */
static bool is_packed(const coll_gpu_buffer_t *buffer)
{
    bool packed = buffer->types == NULL && buffer->type == coll_gpu_services.packed;

    for (int i = 0; buffer->types != NULL && i < buffer->blocks; i++) {
        packed |= buffer->types[i] == coll_gpu_services.packed;
    }
    return packed;
}

/* The transport would meet the trouble that has kept the call from the kernels. */
static bool suits_transport(const coll_gpu_task_t *task, const coll_gpu_memory_t *memory)
{
    bool of_one_kind = memory->kind == COLL_GPU_DEVICE &&
                       memory->allocator != COLL_GPU_FROM_SEVERAL &&
                       (memory->exportable || memory->allocator != COLL_GPU_FROM_DEVICE);

    return of_one_kind && task->reason != COLL_GPU_TOUCHED_BY_CPU &&
           task->fault == COLL_GPU_NO_REASON && !coll_gpu_is_broken_ipc(task->reason) &&
           task->reason != COLL_GPU_OUT_OF_MEMORY;
}

/*
 * Open MPI's streams are of the first context. And its copy between a rank's two buffers fails if
 * one is partly registered, which pageable memory may be without a sign.
 */
static bool stock_can_copy(const coll_gpu_task_t *task, const coll_gpu_memory_t *other)
{
    return coll_gpu_context_is_only(task->work.context) && other->kind != COLL_GPU_PAGEABLE;
}

/*
 * UCX takes a short message through the host, and one of any length that comes from there. It
 * copies each by itself, and on a shared GPU an upload takes a turn. Staging copies a whole buffer,
 * and takes none. In scatters and blocking allgathers UCX even uploads each fragment by itself.
 */
static bool staging_is_quicker(const coll_gpu_task_t *task, const coll_gpu_memory_t *memory)
{
    coll_gpu_collective_id_t id = task->call.collective->id;
    uint64_t block = coll_gpu_block_bytes(&task->call, task->memory);
    bool beside_host = task->reason == COLL_GPU_HOST_BUFFER;
    bool in_fragments = id == COLL_GPU_ID_scatter || id == COLL_GPU_ID_scatterv
                            ? block > SHORT_SCATTER
                            : (id == COLL_GPU_ID_allgather || id == COLL_GPU_ID_allgatherv) &&
                                  task->call.form == COLL_GPU_BLOCKING;

    if (coll_gpu_context_takes_turns(task->work.context)) {
        /* Every copy of managed memory takes a turn, ours too. */
        return memory->allocator != COLL_GPU_FROM_MANAGED &&
               (beside_host || task->call.members->inter) &&
               (in_fragments || block <= SHORT_IN_TURNS);
    }
    return beside_host &&
           (in_fragments || (task->call.collective->all_pairs && block <= SHORT_PAIR));
}

/*
 * The CPU can reduce managed memory. Between groups libnbc sends whole buffers to one rank, and the
 * transport moves a long one sooner than we can stage it.
 */
static bool may_reduce_in_stock(const coll_gpu_task_t *task, const coll_gpu_memory_t *memory)
{
    return memory->allocator == COLL_GPU_FROM_MANAGED && task->call.members->inter &&
           task->call.form != COLL_GPU_BLOCKING &&
           coll_gpu_call_bytes(task->memory) > SHORT_BETWEEN_GROUPS && task->work.context != NULL &&
           task->work.context->shares_managed;
}

/* The messages are the same either way, so each rank may choose for itself. */
static bool may_pass(const coll_gpu_task_t *task, int buffer)
{
    const coll_gpu_memory_t *memory = &task->memory[buffer];

    return (task->call.op == NULL || may_reduce_in_stock(task, memory)) &&
           task->team->settings.network_memory != COLL_GPU_NETWORK_HOST &&
           suits_transport(task, memory) && !staging_is_quicker(task, memory) &&
           stock_can_copy(task, &task->memory[COLL_GPU_BUFFERS - 1 - buffer]) &&
           !is_packed(&task->call.buffer[buffer]) &&
           coll_gpu_services.stock_takes_device_memory(task->team->comm, &task->call,
                                                       (const void *)(uintptr_t)memory->low,
                                                       memory->allocator);
}

/*
 * Stock reductions allocate buffers of the call's size, whose pages glibc gives back and faults in
 * again in each call, until it has seen a larger block freed. coll/cuda's copies are such blocks,
 * but ours are not from malloc. So this frees one, untouched.
 */
static void keep_stock_buffers(uint64_t bytes)
{
    static uint64_t largest;

    bytes = coll_gpu_min(2 * bytes, LARGEST_KEPT);
    if (bytes > largest) {
        void *volatile block = malloc(largest = bytes);
        free(block);
    }
}

bool coll_gpu_task_prepare_host_copy(coll_gpu_task_t *task, bool reserve)
{
    /* A request that is only a reserve must not fail on a layout that stock code refuses. */
    bool copies_all = reserve || task->team->settings.verify;
    coll_gpu_copy_rules_t rules = {copies_all ? COLL_GPU_PINNED : COLL_GPU_DEVICE,
                                   .context = task->work.context,
                                   .device_bytes = task->team->settings.bank_bytes};

    for (int i = 0; i < COLL_GPU_BUFFERS && !copies_all && !task->host_copy.prepared; i++) {
        rules.passes[i] = may_pass(task, i);
    }
    if (task->call.op != NULL && !reserve && coll_gpu_any_on_device(task->memory)) {
        keep_stock_buffers(coll_gpu_call_bytes(task->memory));
    }
    if (!coll_gpu_host_copy_prepare(&task->host_copy, &task->call, task->memory, &rules)) {
        coll_gpu_task_log(task, "there is no host memory for a copy of the device buffers. Free "
                                "some, or make the call in parts.");
        return false;
    }
    return true;
}

coll_gpu_status_t coll_gpu_task_transfer(coll_gpu_task_t *task, coll_gpu_host_copy_t *host_copy,
                                         int side)
{
    coll_gpu_work_t *work = &task->work;

    if (!coll_gpu_host_copy_has(host_copy, COLL_GPU_SEND) &&
        !coll_gpu_host_copy_has(host_copy, COLL_GPU_RECV)) {
        return COLL_GPU_DONE;
    }
    if (task->starting) {
        return COLL_GPU_IN_PROGRESS; /* copies of pageable memory wait for the GPU */
    }
    if (!work->launched) {
        COLL_GPU_TRY(coll_gpu_work_track(work, coll_gpu_host_copy_transfer(host_copy, &task->call,
                                                                           task->memory,
                                                                           work->context, side)));
    }
    return coll_gpu_work_poll(work);
}

coll_gpu_status_t coll_gpu_task_copy_out(coll_gpu_task_t *task)
{
    coll_gpu_status_t status = coll_gpu_task_transfer(task, &task->host_copy, COLL_GPU_TARGET);
    coll_gpu_reason_t failure = coll_gpu_task_check(task, "copying from the host", status);

    return failure != COLL_GPU_NO_REASON ? coll_gpu_task_give_up(task, failure) : status;
}

static bool gets_data(const coll_gpu_call_t *call, int index, int peer)
{
    const coll_gpu_collective_t *collective = call->collective;
    coll_gpu_view_t view = call->view[COLL_GPU_SOURCE];
    coll_gpu_elements_t block;

    if (view.blocks == 0 || peer == MPI_PROC_NULL ||
        (peer == call->members->rank && !call->members->inter) ||
        (collective->scans && peer < call->members->rank) ||
        (collective->network != NULL && collective->network->to_root && peer != call->root)) {
        return false;
    }
    /* Between groups, the blocks of a reduction are not the receivers'. */
    bool splits = view.blocks > 1 && !(call->members->inter && call->op != NULL);
    coll_gpu_view_elements(call, view, splits ? index : 0, &block);
    return block.info.size > 0;
}

static int start_poison(coll_gpu_task_t *task)
{
    const coll_gpu_call_t *call = &task->call;
    coll_gpu_stock_call_t *stock = &task->stock;
    coll_gpu_comm_t *comm = task->team->comm;
    const coll_gpu_neighbors_t *neighbors = call->members->neighbors;
    int peers = neighbors != NULL ? neighbors->count[COLL_GPU_SEND] : call->members->peers;
    int error = MPI_SUCCESS;

    stock->poison = calloc((size_t)peers + 1, sizeof(MPI_Request));
    if (stock->poison == NULL) {
        error = MPI_ERR_NO_MEM;
    } else if (call->members->inter && call->collective->id == COLL_GPU_ID_reduce_scatter) {
        error = MPI_ERR_OTHER; /* only the other group knows who of them gets any data */
    }
    for (int i = 0; i < peers && error == MPI_SUCCESS; i++) {
        int peer = neighbors != NULL ? neighbors->rank[COLL_GPU_SEND][i] : i;

        if (gets_data(call, i, peer)) {
            error = coll_gpu_services.card(comm, peer) == NULL
                        ? MPI_ERR_OTHER /* without the component it would never look */
                        : coll_gpu_services.send_poison(comm, peer, &task->pending.number,
                                                        &stock->poison[stock->poison_count]);
            stock->poison_count += error == MPI_SUCCESS;
        }
    }
    return error;
}

bool coll_gpu_task_send_poison(coll_gpu_task_t *task)
{
    coll_gpu_stock_call_t *stock = &task->stock;
    coll_gpu_comm_t *comm = task->team->comm;
    int error = stock->poison == NULL ? start_poison(task) : MPI_SUCCESS;

    if (error != MPI_SUCCESS && coll_gpu_services.interruption(comm) == MPI_SUCCESS) {
        coll_gpu_services.log_error(comm, "the ranks that await its data cannot be told.");
        coll_gpu_services.abort(comm, error);
    }
    for (; stock->poison_count > 0; stock->poison_count--) {
        if (!coll_gpu_services.request_test(&stock->poison[stock->poison_count - 1], 0, &error)) {
            return false;
        }
    }
    free(stock->poison);
    stock->poison = NULL;
    return true;
}

coll_gpu_status_t coll_gpu_task_await_turn(coll_gpu_task_t *task)
{
    const coll_gpu_turn_t *turn = &task->stock.turn;

    if (turn->queued && turn->follows_aborted) {
        return coll_gpu_task_end(task, task->team->aborted);
    }
    return !turn->queued || TAILQ_FIRST(&task->team->whole->queue) == turn ? COLL_GPU_DONE
                                                                           : COLL_GPU_IN_PROGRESS;
}

coll_gpu_status_t coll_gpu_task_call_stock(coll_gpu_task_t *task, bool another)
{
    coll_gpu_stock_call_t *stock = &task->stock;
    MPI_Request *request = &task->host_copy.request;
    const coll_gpu_call_t *call = task->host_copy.prepared ? &task->host_copy.call : &task->call;
    coll_gpu_form_t form = call->form;

    if (!stock->started) {
        COLL_GPU_TRY(coll_gpu_task_await_turn(task));
        stock->error = MPI_SUCCESS;
        stock->turn.owes_tag = false;
        stock->awaits_caller = form == COLL_GPU_BLOCKING;
        if (form != COLL_GPU_BLOCKING) {
            stock->error = form == COLL_GPU_PERSISTENT
                               ? coll_gpu_services.request_start(request)
                               : coll_gpu_services.stock(task->team->comm, call, request);
        }
        if (!another) {
            coll_gpu_team_dequeue(task->team, &stock->turn);
        }
        stock->started = stock->error == MPI_SUCCESS;
    }
    if (stock->started &&
        (form == COLL_GPU_BLOCKING ? stock->awaits_caller
                                   : !coll_gpu_services.request_test(request, 0, &stock->error))) {
        return COLL_GPU_IN_PROGRESS;
    }
    stock->started = false;
    return coll_gpu_task_end(task, coll_gpu_check_poison(&task->pending, stock->error));
}
