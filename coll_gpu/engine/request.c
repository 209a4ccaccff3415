#include "coll_gpu/engine/request.h"

#define MOST_SPARES 8

/* Storage for the next requests, so that a call allocates nothing. The latest is first. */
static TAILQ_HEAD(spares, coll_gpu_pending) spares = TAILQ_HEAD_INITIALIZER(spares);
static size_t spare_count;

static void free_storage(coll_gpu_request_t *request)
{
    for (int row = 0; row < COLL_GPU_MAX_PROTOCOLS; row++) {
        if (request->states[row] != NULL && coll_gpu_protocols[row].proto->release != NULL) {
            coll_gpu_protocols[row].proto->release(request->states[row]);
        }
        free(request->states[row]);
    }
    coll_gpu_executor_release(&request->task.executor);
    free(request->task.own.layout);
    free(request);
}

static coll_gpu_request_t *allocate(int ranks, int rows)
{
    coll_gpu_request_t *request = calloc(1, sizeof *request);

    if (request == NULL) {
        return NULL;
    }
    request->ranks = ranks;
    request->rows = rows;
    request->task.own.layout = calloc(1, coll_gpu_buffer_layout_bytes(rows));
    /* A plan has no more ranks than a node may. */
    if (!coll_gpu_executor_init(&request->task.executor,
                                (int)coll_gpu_min(ranks, COLL_GPU_MAX_FAN)) ||
        request->task.own.layout == NULL) {
        free_storage(request);
        return NULL;
    }
    return request;
}

static coll_gpu_request_t *take_spare(coll_gpu_pending_t *spare)
{
    TAILQ_REMOVE(&spares, spare, link);
    spare_count--;
    return spare->request;
}

static coll_gpu_request_t *find_storage(int ranks, int rows)
{
    for (coll_gpu_pending_t *spare = TAILQ_FIRST(&spares); spare != NULL;
         spare = TAILQ_NEXT(spare, link)) {
        if (spare->request->ranks == ranks && spare->request->rows >= rows) {
            return take_spare(spare);
        }
    }
    return allocate(ranks, rows);
}

void coll_gpu_request_free_spares(void)
{
    while (spare_count > 0) {
        free_storage(take_spare(TAILQ_FIRST(&spares)));
    }
}

coll_gpu_request_t *coll_gpu_request_create(coll_gpu_team_t *team, const coll_gpu_call_t *call,
                                            const coll_gpu_memory_t *memory)
{
    const coll_gpu_buffer_t *buffer = call->buffer;
    coll_gpu_request_t *request =
        find_storage(team->members.size, coll_gpu_members_rows(&team->members));

    if (request == NULL) {
        return NULL;
    }
    coll_gpu_task_t *task = &request->task;
    task->team = team;
    task->call = *call;
    memcpy(task->memory, memory, sizeof task->memory);
    task->pending = (coll_gpu_pending_t){
        .request = request, .team = team, .call = &task->call, .memory = task->memory};
    request->is_empty = coll_gpu_select_is_empty(&task->pending);
    request->number =
        request->is_empty ? COLL_GPU_UNNUMBERED : coll_gpu_team_draw_number(team, call);
    request->lasting_error = MPI_SUCCESS;
    request->initializing = call->form == COLL_GPU_PERSISTENT && !request->is_empty;

    bool copies_arrays = call->form != COLL_GPU_BLOCKING &&
                         (buffer[COLL_GPU_SEND].counts || buffer[COLL_GPU_RECV].counts ||
                          buffer[COLL_GPU_SEND].absent || buffer[COLL_GPU_RECV].absent);
    request->arrays = copies_arrays ? coll_gpu_call_own_arrays(&task->call) : NULL;
    request->persistent = request->initializing ? coll_gpu_persistent_create(team) : NULL;
    if ((copies_arrays && request->arrays == NULL) ||
        (request->initializing && request->persistent == NULL)) {
        coll_gpu_request_recycle(request);
        return NULL;
    }
    return request;
}

void coll_gpu_request_recycle(coll_gpu_request_t *request)
{
    if (!coll_gpu_team_enqueues(request->task.team, &request->task.call)) {
        coll_gpu_ipc_trim(); /* it waits for all kernels */
    }
    coll_gpu_host_copy_release(&request->task.host_copy);
    coll_gpu_persistent_destroy(request->persistent);
    free(request->arrays);
    TAILQ_INSERT_HEAD(&spares, &request->task.pending, link);
    if (++spare_count > MOST_SPARES) {
        free_storage(take_spare(TAILQ_LAST(&spares, spares)));
    }
}
