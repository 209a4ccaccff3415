/*
 * Turns a call into what this rank will post: its facts and its party. Decides nothing for others.
 */
#include "coll_gpu/memory/churn.h"
#include "coll_gpu/memory/quota.h"
#include "coll_gpu/operation/operation.h"

#include <inttypes.h>

static bool any_is(const coll_gpu_memory_t *memory, coll_gpu_kind_t kind)
{
    return memory[COLL_GPU_SEND].kind == kind || memory[COLL_GPU_RECV].kind == kind;
}

/*
 * Pinned memory may have to meet the peers' device memory, but the whole call may be on the host
 * too. Stock code waits for nobody in a short call, so neither may this rank.
 */
static bool is_short_on_host(const coll_gpu_settings_t *settings, const coll_gpu_call_t *call,
                             const coll_gpu_memory_t *memory)
{
    return !coll_gpu_any_on_device(memory) && any_is(memory, COLL_GPU_PINNED) &&
           coll_gpu_block_bound(call, memory) <= settings->small_max[call->collective->id];
}

coll_gpu_reason_t coll_gpu_find_obstacle(const coll_gpu_settings_t *settings,
                                         const coll_gpu_call_t *call,
                                         const coll_gpu_memory_t *memory)
{
    if (call->members->inter) {
        return COLL_GPU_INTERCOMMUNICATOR;
    }
    if (call->collective->neighborhood) {
        return COLL_GPU_NEIGHBORHOOD;
    }
    if (call->arithmetic.op == COLL_GPU_USER_OP) {
        return COLL_GPU_USER_OP_REASON;
    }
    if (call->arithmetic.element == COLL_GPU_UNSUPPORTED_ELEMENT) {
        return COLL_GPU_UNSUPPORTED_TYPE;
    }
    if (any_is(memory, COLL_GPU_PAGEABLE) || any_is(memory, COLL_GPU_PARTLY_PAGEABLE) ||
        call->collective->algorithms == NULL || is_short_on_host(settings, call, memory)) {
        return COLL_GPU_HOST_BUFFER;
    }
    return COLL_GPU_NO_REASON;
}

/* The operation works in the context of its device memory, or else in that of its pinned memory. */
static CUresult find_context(coll_gpu_operation_t *op)
{
    bool on_device = coll_gpu_any_on_device(op->memory);

    for (int i = 0; i < COLL_GPU_BUFFERS; i++) {
        const coll_gpu_memory_t *memory = &op->memory[i];
        coll_gpu_context_t *context = op->context;

        if (on_device ? !coll_gpu_memory_on_device(memory) : memory->kind != COLL_GPU_PINNED) {
            continue;
        }
        /* Memory of no context can be used in that of the other buffer. */
        const coll_gpu_memory_t *other = &op->memory[COLL_GPU_BUFFERS - 1 - i];
        bool borrows = memory->context == NULL && coll_gpu_memory_on_device(other) &&
                       other->device == memory->device;
        CUcontext handle = borrows ? other->context : memory->context;
        CUresult result = context != NULL && context->handle == handle
                              ? CUDA_SUCCESS
                              : coll_gpu_context_find(handle, memory->device, &context);
        if (result != CUDA_SUCCESS) {
            return result;
        }
        if (on_device && context->device != memory->device) {
            op->memory[i].kind = COLL_GPU_PARTLY_FOREIGN;
        }
        if (op->context == NULL) {
            op->context = context;
        } else if (context != op->context && on_device) {
            op->other_context = context;
            op->memory[i].kind = COLL_GPU_PARTLY_FOREIGN;
        }
    }
    return CUDA_SUCCESS;
}

/* Pinned memory that is not portable, or has another address on the device, is as good as none. */
static void check_pinned(coll_gpu_memory_t *memory)
{
    CUdeviceptr address = 0;

    if (memory->kind == COLL_GPU_PINNED &&
        (coll_gpu_cuda.cuMemHostGetDevicePointer(&address, (void *)(uintptr_t)memory->low, 0) !=
             CUDA_SUCCESS ||
         address != memory->low)) {
        memory->kind = COLL_GPU_PAGEABLE;
    }
}

/* A reduction moves whole elements, and its kernel leaves their padding alone. */
static bool describe_block(const coll_gpu_call_t *call, coll_gpu_elements_t *elements,
                           coll_gpu_block_t *block)
{
    if (call->op != NULL) {
        elements->info.size = (size_t)elements->info.extent;
        elements->info.dense = true;
    }
    return coll_gpu_elements_flatten(elements, block);
}

static bool describe_side(coll_gpu_operation_t *op, int index, const bool *kept_private)
{
    const coll_gpu_call_t *call = &op->call;
    coll_gpu_view_t view = call->view[index];
    const coll_gpu_memory_t *memory = &op->memory[view.buffer];
    coll_gpu_side_t *side = &op->party->side[index];
    bool reachable = memory->exportable && !kept_private[view.buffer] &&
                     !(index == COLL_GPU_TARGET && call->banks_target);
    uint64_t largest = 0;

    *side = (coll_gpu_side_t){.blocks = view.blocks,
                              .uniform = call->buffer[view.buffer].counts == NULL};
    int rows = side->uniform ? view.blocks > 0 : view.blocks;
    for (int row = 0; row < rows; row++) {
        coll_gpu_block_t *block = &op->party->block[row][index];
        coll_gpu_elements_t elements;

        coll_gpu_view_elements(call, view, row, &elements);
        if (!describe_block(call, &elements, block)) {
            return false;
        }
        side->step = side->uniform ? (int64_t)elements.count * elements.info.extent : 0;
        reachable &= block->pattern.table == NULL;
        op->irregular |= block->pattern.table != NULL;
        largest = coll_gpu_max(largest, block->bytes);
    }
    op->party->rows = (int)coll_gpu_max(op->party->rows, rows);
    op->facts.largest_block = coll_gpu_max(op->facts.largest_block, largest);
    if (largest > 0 && call->members->size > 1) {
        bool banked = !reachable || coll_gpu_ipc_export(&memory->allocation,
                                                        &op->exported[index]) != CUDA_SUCCESS;
        op->facts.banked_blocks[index] =
            banked ? (uint8_t)coll_gpu_min(side->blocks, UINT8_MAX) : 0;
        op->facts.exposed |= !banked;
    }
    return true;
}

/* Whether peers should be spared mapping the buffer. A persistent call will use it again. */
static bool is_short_lived(const coll_gpu_operation_t *op, int buffer)
{
    const coll_gpu_memory_t *memory = &op->memory[buffer];

    return memory->exportable && memory->bytes <= op->group->settings.new_buffer_max &&
           op->call.form != COLL_GPU_PERSISTENT && op->group->members.size > 1 &&
           coll_gpu_runs(op, COLL_GPU_TOGETHER) &&
           coll_gpu_churn_expects_one_use(memory->allocation.id) &&
           coll_gpu_meeting_is_open(&op->group->meeting) && op->group->setup.finished;
}

/* Peers could not keep it mapped, and mapping it for each call costs more than the bank. */
static bool outgrows_cache(const coll_gpu_operation_t *op, int buffer)
{
    const coll_gpu_memory_t *memory = &op->memory[buffer];
    uint64_t budget = memory->exportable ? coll_gpu_ipc_budget(op->context) : 0;

    return budget > 0 && memory->allocation.size > budget &&
           !coll_gpu_runs(op, COLL_GPU_PAIRWISE) &&
           op->group->setup.refusal != COLL_GPU_SEVERAL_NODES;
}

static void charge_exports(coll_gpu_operation_t *op)
{
    for (int side = 0; side < COLL_GPU_SIDES; side++) {
        if (op->exported[side].owner != 0) {
            coll_gpu_quota_charge(op->context, &op->exported[side].allocation);
        }
    }
    if (op->context != NULL) {
        op->facts.exported_mib = (uint32_t)(op->context->exported_bytes / COLL_GPU_MIB);
    }
}

static coll_gpu_reason_t describe_party(coll_gpu_operation_t *op)
{
    const coll_gpu_memory_t *memory = op->memory;
    op->facts.no_ipc = op->group->ipc_failed && !coll_gpu_runs(op, COLL_GPU_PAIRWISE);

    bool on_host = coll_gpu_runs(op, COLL_GPU_ON_HOST) || op->facts.no_ipc;
    bool together = memory[COLL_GPU_SEND].exportable && memory[COLL_GPU_RECV].exportable &&
                    memory[COLL_GPU_SEND].allocation.id == memory[COLL_GPU_RECV].allocation.id;
    bool new_send = is_short_lived(op, COLL_GPU_SEND);
    bool new_recv =
        together ? new_send && memory[COLL_GPU_RECV].bytes <= op->group->settings.new_buffer_max
                 : is_short_lived(op, COLL_GPU_RECV);
    bool large_send = outgrows_cache(op, COLL_GPU_SEND);
    bool large_recv = outgrows_cache(op, COLL_GPU_RECV);
    const bool kept_private[COLL_GPU_BUFFERS] = {new_send || large_send || on_host,
                                                 new_recv || large_recv || on_host};

    if (large_send || large_recv) {
        op->facts.why_banked = COLL_GPU_LARGE_ALLOCATION;
    } else {
        op->facts.why_banked = new_send || new_recv ? COLL_GPU_NEW_BUFFER : COLL_GPU_NO_REASON;
    }
    op->party->in_place = coll_gpu_call_in_place(&op->call);
    if (any_is(memory, COLL_GPU_PARTLY_FOREIGN)) {
        return COLL_GPU_SEVERAL_CONTEXTS;
    }
    bool described = describe_side(op, COLL_GPU_SOURCE, kept_private) &&
                     describe_side(op, COLL_GPU_TARGET, kept_private);
    charge_exports(op);
    return described ? COLL_GPU_NO_REASON : COLL_GPU_OUT_OF_MEMORY;
}

/* The bytes of one item of a reduction that the host banks can serve, or else 0. */
static uint32_t item_on_host(const coll_gpu_operation_t *op)
{
    coll_gpu_type_info_t info;

    coll_gpu_services.type_info(op->call.buffer[COLL_GPU_RECV].type, &info);
    bool plain_device = coll_gpu_any_on_device(op->memory) &&
                        !any_is(op->memory, COLL_GPU_PAGEABLE) &&
                        !any_is(op->memory, COLL_GPU_PARTLY_PAGEABLE);
    return plain_device && op->group->members.size > 1 && info.dense && info.true_lb == 0 &&
                   info.size <= UINT32_MAX
               ? (uint32_t)info.size
               : 0;
}

static void describe_for_meeting(coll_gpu_operation_t *op)
{
    const coll_gpu_call_t *call = &op->call;

    op->facts = (coll_gpu_facts_t){.signature = {.root = (int16_t)call->root,
                                                 .collective = call->collective->id,
                                                 .form = call->form,
                                                 .element = call->arithmetic.element,
                                                 .op = call->arithmetic.op,
                                                 .schedule = op->algorithm->schedule},
                                   .refusal = op->obstacle,
                                   .has_gpu = coll_gpu_any_on_device(op->memory)};
    if (op->context != NULL) {
        op->facts.gpu = op->context->gpu;
        op->facts.under_mps = op->context->under_mps;
    }
    if (coll_gpu_runs(op, COLL_GPU_PAIRWISE)) {
        op->facts.largest_block = coll_gpu_block_bytes(call, op->memory);
    } else if (coll_gpu_runs(op, COLL_GPU_ON_HOST)) {
        op->facts.item_bytes = item_on_host(op);
    }
    *op->party = (coll_gpu_party_t){0};
    op->plan.root = call->root;
    op->plan.reduces = call->op != NULL;
    if (op->fault != COLL_GPU_NO_REASON) {
        op->facts.has_gpu = false;
        op->facts.refusal = op->fault;
    } else if (op->obstacle == COLL_GPU_NO_REASON) {
        op->facts.refusal = describe_party(op);
    }
    op->obstacle = COLL_GPU_NO_REASON;
}

/* Where blocks may differ in size this is a guess, which the terms correct. */
static void choose_algorithm(coll_gpu_operation_t *op)
{
    const coll_gpu_collective_t *collective = op->call.collective;

    op->algorithm = NULL;
    if (!coll_gpu_call_meets(&op->call) || collective->algorithms == NULL) {
        return;
    }
    op->algorithm = coll_gpu_select(&op->group->settings, collective,
                                    coll_gpu_block_bytes(&op->call, op->memory));
    if (coll_gpu_kernels_lack(op->obstacle) && coll_gpu_runs(op, COLL_GPU_TOGETHER)) {
        op->algorithm = coll_gpu_select_schedule(
            collective, op->algorithm->bin == COLL_GPU_SMALL ? COLL_GPU_STAGED : COLL_GPU_ON_HOST);
    }
    if (coll_gpu_runs(op, COLL_GPU_STAGED) || coll_gpu_runs(op, COLL_GPU_ON_HOST)) {
        op->why_on_host = op->obstacle != COLL_GPU_NO_REASON ? op->obstacle : COLL_GPU_BY_REQUEST;
        op->obstacle = coll_gpu_runs(op, COLL_GPU_ON_HOST) && item_on_host(op) > 0
                           ? COLL_GPU_NO_REASON
                           : op->why_on_host;
    }
}

/* Open MPI takes the bytes for unsigned chars, and so would silently ruin a tensor of bfloat16. */
static bool computes_on_bytes(const coll_gpu_call_t *call)
{
    coll_gpu_op_t op = call->arithmetic.op;

    return call->untyped && op != COLL_GPU_BAND && op != COLL_GPU_BOR && op != COLL_GPU_BXOR &&
           op != COLL_GPU_USER_OP;
}

static coll_gpu_reason_t find_fault(coll_gpu_operation_t *op)
{
    for (int i = 0; i < COLL_GPU_BUFFERS; i++) {
        const coll_gpu_memory_t *memory = &op->memory[i];
        const char *name = i == COLL_GPU_SEND ? "send" : "receive";

        if (memory->kind == COLL_GPU_UNKNOWN) {
            coll_gpu_complain(op,
                              "CUDA cannot say what memory the %s buffer is in. Check that it is "
                              "valid, and that no earlier kernel has faulted.",
                              name);
            return COLL_GPU_CUDA_FAILED;
        }
        if (memory->kind == COLL_GPU_OVERRUN) {
            coll_gpu_complain(op,
                              "the %s buffer spans %" PRIu64 " bytes from %#" PRIx64
                              ", and runs past its allocation of %" PRIu64 " bytes at %#" PRIx64
                              ". Check its counts, displacements and datatypes.",
                              name, memory->high - memory->low, memory->low,
                              memory->allocation.size, memory->allocation.base);
            return COLL_GPU_BAD_BUFFER;
        }
    }
    if (computes_on_bytes(&op->call) && coll_gpu_any_on_device(op->memory)) {
        coll_gpu_complain(op, "MPI_BYTE has no arithmetic: MPI allows only MPI_BAND, MPI_BOR and "
                              "MPI_BXOR on it. mpi4py passes it for a type that MPI lacks, such as "
                              "bfloat16. Convert such data to float32, or pass a user op; for "
                              "8-bit integers pass MPI_UINT8_T.");
        return COLL_GPU_BAD_OP;
    }
    CUresult result = find_context(op);
    if (result == CUDA_SUCCESS) {
        return COLL_GPU_NO_REASON;
    }
    op->context = NULL;
    if (coll_gpu_any_on_device(op->memory)) {
        return coll_gpu_cuda_failed(op, "looking for the buffers' context", result);
    }
    /* A call on the host needs no CUDA. Stock code makes such calls on our pinned copies. */
    for (int i = 0; i < COLL_GPU_BUFFERS; i++) {
        if (op->memory[i].kind == COLL_GPU_PINNED) {
            op->memory[i].kind = COLL_GPU_PAGEABLE;
        }
    }
    return COLL_GPU_NO_REASON;
}

void coll_gpu_describe(coll_gpu_operation_t *op)
{
    op->context = NULL;
    op->other_context = NULL;
    op->irregular = false;
    op->exported[COLL_GPU_SOURCE].owner = op->exported[COLL_GPU_TARGET].owner = 0;
    op->fault = find_fault(op);

    coll_gpu_scope_t scope =
        coll_gpu_context_enter(op->context != NULL ? op->context->handle : NULL);
    if (op->context != NULL && coll_gpu_any_on_device(op->memory)) {
        coll_gpu_preload(op->context, &op->group->settings);
    }
    for (int i = 0; i < COLL_GPU_BUFFERS; i++) {
        check_pinned(&op->memory[i]);
    }
    op->obstacle = coll_gpu_find_obstacle(&op->group->settings, &op->call, op->memory);
    choose_algorithm(op);

    /* A persistent call's ranks all meet in its init, where any of them can pass. */
    bool posts = op->obstacle == COLL_GPU_NO_REASON ||
                 (!op->preparing && coll_gpu_follows_root(op->group, &op->call, op->memory));
    if (posts && op->party != NULL) {
        describe_for_meeting(op);
    }
    coll_gpu_context_leave(scope);
}
