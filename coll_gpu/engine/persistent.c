#include "coll_gpu/engine/persistent.h"

#include "coll_gpu/task/slot.h"
#include "coll_gpu/task/stock.h"

/* A phase that falls back goes on to LEAVE_SLOT, without a segment. */
enum {
    DESCRIBE,
    OPEN_SEGMENT,
    POST,
    AWAIT_DESCRIPTORS,
    AWAIT_JOINERS,
    LEAVE_SLOT,
    MAKE_STOCK_REQUEST
};

coll_gpu_persistent_t *coll_gpu_persistent_create(coll_gpu_team_t *team)
{
    coll_gpu_persistent_t *persistent = calloc(1, sizeof *persistent);

    if (persistent != NULL) {
        coll_gpu_segment_init(&persistent->segment, team->members.rank, team->members.size,
                              team->members.size);
        coll_gpu_team_add_network(team, &persistent->network);
    }
    return persistent;
}

void coll_gpu_persistent_destroy(coll_gpu_persistent_t *persistent)
{
    if (persistent != NULL) {
        coll_gpu_segment_leave(&persistent->segment);
        coll_gpu_network_release(&persistent->network);
        free(persistent);
    }
}

static coll_gpu_status_t describe(coll_gpu_task_t *task)
{
    if (task->reason != COLL_GPU_NO_REASON) {
        return COLL_GPU_FALLBACK;
    }
    coll_gpu_task_describe(task);
    return COLL_GPU_DONE;
}

static coll_gpu_status_t open_segment(coll_gpu_task_t *task, coll_gpu_persistent_t *persistent)
{
    const coll_gpu_ring_t *ring = task->slot.ring;

    COLL_GPU_TRY(coll_gpu_task_bootstrap(task));
    coll_gpu_segment_shape(&persistent->segment, ring->absent, ring->rows);
    if (ring->rank == coll_gpu_ring_first(ring) &&
        !coll_gpu_segment_open(&persistent->segment, 0, &persistent->name)) {
        task->own.attributes.reason =
            coll_gpu_max(task->own.attributes.reason, COLL_GPU_NO_SHARED_MEMORY);
    }
    return COLL_GPU_DONE;
}

static coll_gpu_status_t await_joiners(coll_gpu_task_t *task, coll_gpu_persistent_t *persistent)
{
    coll_gpu_segment_t *segment = &persistent->segment;
    const coll_gpu_slot_t *slot = &task->slot;

    if (!coll_gpu_slot_sees(slot, &coll_gpu_slot_own_descriptor(slot)->ready, 0)) {
        if (segment->header == NULL &&
            !coll_gpu_segment_open(
                segment, 0,
                &coll_gpu_slot_descriptor(slot, coll_gpu_ring_first(slot->ring))->segment)) {
            coll_gpu_slot_call_off(slot, COLL_GPU_NO_SHARED_MEMORY);
        } else {
            coll_gpu_slot_say_ready(slot, 0);
        }
    }
    coll_gpu_status_t status = coll_gpu_task_await_ready(task);

    persistent->called_off = coll_gpu_went_wrong(status);
    return status;
}

static coll_gpu_status_t make_stock_request(coll_gpu_task_t *task,
                                            const coll_gpu_persistent_t *persistent)
{
    COLL_GPU_TRY(coll_gpu_task_await_turn(task));
    task->stock.turn.owes_tag = false;
    if (!coll_gpu_task_prepare_host_copy(task, persistent->segment.header != NULL)) {
        return coll_gpu_task_abandon(task);
    }
    return coll_gpu_task_end(task, coll_gpu_services.stock(task->team->comm, &task->host_copy.call,
                                                           &task->host_copy.request));
}

static coll_gpu_status_t run_phase(coll_gpu_task_t *task, coll_gpu_persistent_t *persistent)
{
    switch (task->phase) {
    case DESCRIBE:
        return describe(task);
    case OPEN_SEGMENT:
        return open_segment(task, persistent);
    case POST:
        return coll_gpu_task_post(task, &persistent->name);
    case AWAIT_DESCRIPTORS:
        return coll_gpu_task_await_descriptors(task);
    case AWAIT_JOINERS:
        return await_joiners(task, persistent);
    case LEAVE_SLOT:
        return persistent->called_off ? coll_gpu_task_await_leavers(task)
                                      : coll_gpu_task_opt_out(task);
    default:
        return make_stock_request(task, persistent);
    }
}

coll_gpu_status_t coll_gpu_persistent_init(coll_gpu_task_t *task, coll_gpu_persistent_t *persistent)
{
    coll_gpu_status_t status = run_phase(task, persistent);

    if (status == COLL_GPU_FALLBACK) {
        persistent->reason = task->reason;
        coll_gpu_segment_leave(&persistent->segment);
        return coll_gpu_task_go(task, LEAVE_SLOT);
    }
    return status == COLL_GPU_DONE && task->phase < MAKE_STOCK_REQUEST
               ? coll_gpu_task_go(task, task->phase + 1)
               : status;
}

int coll_gpu_persistent_query_buffers(coll_gpu_task_t *task)
{
    for (int i = 0; i < COLL_GPU_BUFFERS; i++) {
        coll_gpu_query_buffer(&task->call, i, &task->memory[i]);
        if (coll_gpu_memory_on_device(&task->memory[i]) &&
            !coll_gpu_host_copy_has(&task->host_copy, i) && !task->host_copy.copy[i].passes) {
            coll_gpu_task_log(task, "a buffer was in host memory when the request was made, and is "
                                    "not now. Make the request anew.");
            return coll_gpu_team_abandon_call(task->team, MPI_ERR_BUFFER);
        }
    }
    return MPI_SUCCESS;
}
