/*
 * Makes an operation for a call, and keeps its storage for a later one.
 */
#include "coll_gpu/operation/operation.h"

#include <string.h>

/* Storage for the next operations, so that a call allocates nothing. The latest is last. */
static coll_gpu_operation_t *spares[8];
static size_t spare_count;

static void free_storage(coll_gpu_operation_t *op)
{
    coll_gpu_plan_release(&op->plan);
    free(op->plan.share_of);
    free(op->plan.gpu_of);
    free(op->plan.party);
    free(op->peer);
    free(op->party);
    free(op);
}

/* `size` is 0 for an intercommunicator. */
static coll_gpu_operation_t *allocate(int size)
{
    coll_gpu_operation_t *op = calloc(1, sizeof *op);

    if (op == NULL || size == 0) {
        return op;
    }
    op->room = size;
    op->party = calloc(1, coll_gpu_party_bytes(size));
    bool complete = op->party != NULL;
    if (size <= COLL_GPU_MAX_FAN) { /* or else the ranks never meet */
        op->peer = calloc(size, sizeof *op->peer);
        op->plan.size = size;
        op->plan.share_of = calloc(size, sizeof *op->plan.share_of);
        op->plan.gpu_of = calloc(size, sizeof *op->plan.gpu_of);
        op->plan.party = calloc(size, sizeof(const coll_gpu_party_t *));
        complete &= op->peer && op->plan.share_of && op->plan.gpu_of && op->plan.party;
    }
    if (!complete) {
        free_storage(op);
        return NULL;
    }
    return op;
}

static coll_gpu_operation_t *take_spare(size_t index)
{
    coll_gpu_operation_t *op = spares[index];

    for (spare_count--; index < spare_count; index++) {
        spares[index] = spares[index + 1];
    }
    return op;
}

static coll_gpu_operation_t *find_storage(int size)
{
    for (size_t i = spare_count; i-- > 0;) {
        if (spares[i]->room == size) {
            return take_spare(i);
        }
    }
    return allocate(size);
}

static void keep_storage(coll_gpu_operation_t *op)
{
    if (spare_count == COLL_GPU_LENGTH(spares)) {
        free_storage(take_spare(0));
    }
    spares[spare_count++] = op;
}

void coll_gpu_operation_free_spares(void)
{
    while (spare_count > 0) {
        free_storage(spares[--spare_count]);
    }
}

coll_gpu_operation_t *coll_gpu_operation_create(coll_gpu_group_t *group,
                                                const coll_gpu_call_t *call,
                                                const coll_gpu_memory_t *memory)
{
    coll_gpu_operation_t *op = find_storage(group->members.inter ? 0 : group->members.size);
    bool empty = coll_gpu_call_is_empty(call, memory);

    if (op == NULL) {
        return NULL;
    }
    op->group = group;
    op->call = *call;
    memcpy(op->memory, memory, sizeof op->memory);
    op->meeting = coll_gpu_call_meets(call) ? &group->meeting : NULL;
    op->preparing = call->form == COLL_GPU_PERSISTENT && !empty;
    op->lasting_error = MPI_SUCCESS;
    op->why_no_meeting = COLL_GPU_NO_REASON;
    op->number = empty ? 0 : coll_gpu_draw_number(group, call);
    op->arrays = NULL;

    bool has_arrays = call->buffer[COLL_GPU_SEND].counts || call->buffer[COLL_GPU_RECV].counts ||
                      call->buffer[COLL_GPU_RECV].absent;
    if (call->form != COLL_GPU_BLOCKING && has_arrays) {
        op->arrays = coll_gpu_call_own_arrays(&op->call);
        if (op->arrays == NULL) {
            keep_storage(op);
            return NULL;
        }
    }
    coll_gpu_describe(op);
    return op;
}

void coll_gpu_operation_recycle(coll_gpu_operation_t *op)
{
    coll_gpu_executor_release(op);
    coll_gpu_ipc_trim();
    coll_gpu_staging_release(&op->staging);
    coll_gpu_meeting_leave(&op->own_meeting);
    coll_gpu_network_destroy(op->own_network);
    op->own_network = NULL;
    free(op->arrays);
    keep_storage(op);
}
