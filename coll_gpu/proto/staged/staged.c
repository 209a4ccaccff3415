/*
 * A staged call always works, and needs no agreement: on the wire it is a call on host buffers.
 * Where the stock component is safe with device buffers, it gets them, and nothing is copied.
 *
 *     DRAIN -> COPY_IN -> [POISON ->] ON_HOST -> COPY_OUT
 *
 * It shares no memory with its peers. They may be in the stock component already, so it is
 * committed from its start: if it cannot read its buffers it poisons the call, and still joins it.
 *
 * The stock component's order of summing changes with the size. So under coll_gpu_reproducible
 * `ordered` takes its place: the ranks exchange chunks as nodes do, and fold them in rank order.
 */
#include "coll_gpu/task/stock.h"

enum {
    DRAIN,
    COPY_IN,
    POISON,
    ON_HOST,
    COPY_OUT
};

static coll_gpu_path_t path_of(const coll_gpu_task_t *task)
{
    for (int i = 0; i < COLL_GPU_BUFFERS; i++) {
        if (coll_gpu_memory_on_device(&task->memory[i]) && !task->host_copy.copy[i].passes) {
            return COLL_GPU_PATH_STAGED;
        }
    }
    return coll_gpu_any_on_device(task->memory) ? COLL_GPU_PATH_STOCK : COLL_GPU_PATH_HOST;
}

static coll_gpu_status_t drain(coll_gpu_task_t *task)
{
    if (coll_gpu_any_on_device(task->memory) && task->fault == COLL_GPU_NO_REASON &&
        !coll_gpu_task_drain(task, &task->fault)) {
        return COLL_GPU_IN_PROGRESS;
    }
    if (!coll_gpu_task_prepare_host_copy(task, false)) {
        return coll_gpu_task_abandon(task);
    }
    /* A persistent request cannot join the call without the buffers that it has passed. */
    if (task->fault != COLL_GPU_NO_REASON && (task->host_copy.copy[COLL_GPU_SEND].passes ||
                                              task->host_copy.copy[COLL_GPU_RECV].passes)) {
        return coll_gpu_task_end(
            task, coll_gpu_team_abandon_call(task->team, coll_gpu_error_of(task->fault)));
    }
    task->host_copy.by_cpu = task->reason == COLL_GPU_TOUCHED_BY_CPU;
    task->outcome.path = path_of(task);
    return coll_gpu_task_go(task, task->fault == COLL_GPU_NO_REASON ? COPY_IN : POISON);
}

static coll_gpu_status_t copy_in(coll_gpu_task_t *task)
{
    coll_gpu_status_t status = coll_gpu_task_transfer(task, &task->host_copy, COLL_GPU_SOURCE);

    if (coll_gpu_went_wrong(status)) {
        task->fault = coll_gpu_task_check(task, "copying to the host", status);
        return coll_gpu_task_go(task, POISON);
    }
    return status == COLL_GPU_DONE ? coll_gpu_task_go(task, ON_HOST) : status;
}

static coll_gpu_status_t after_host(coll_gpu_task_t *task, coll_gpu_status_t status)
{
    if (status != COLL_GPU_IN_PROGRESS && task->fault != COLL_GPU_NO_REASON) {
        return coll_gpu_task_end(task, coll_gpu_error_of(task->fault));
    }
    bool copies = coll_gpu_host_copy_has(&task->host_copy, task->call.view[COLL_GPU_TARGET].buffer);
    return status == COLL_GPU_DONE && copies ? coll_gpu_task_go(task, COPY_OUT) : status;
}

static coll_gpu_status_t progress(coll_gpu_task_t *task)
{
    switch (task->phase) {
    case DRAIN:
        return drain(task);
    case COPY_IN:
        return copy_in(task);
    case POISON:
        return coll_gpu_task_send_poison(task) ? coll_gpu_task_go(task, ON_HOST)
                                               : COLL_GPU_IN_PROGRESS;
    case ON_HOST:
        return after_host(task, coll_gpu_task_call_stock(task, false));
    default:
        return coll_gpu_task_copy_out(task);
    }
}

static coll_gpu_status_t start(coll_gpu_task_t *task)
{
    bool on_device = coll_gpu_any_on_device(task->memory);

    task->commitments++;
    task->outcome = (coll_gpu_outcome_t){.reason = task->reason};
    if (on_device &&
        (coll_gpu_task_runs(task, COLL_GPU_STAGED) || coll_gpu_task_runs(task, COLL_GPU_ON_HOST))) {
        task->outcome.algorithm =
            coll_gpu_algorithm_with(task->call.collective, COLL_GPU_STAGED)->name;
    }
    return coll_gpu_task_go(task, DRAIN);
}

const coll_gpu_proto_t coll_gpu_proto_staged = {.start = start, .progress = progress};

/* The types are predefined, so every block is one run of bytes. Returns the longest. */
static uint64_t describe_host_copy(const coll_gpu_call_t *call, coll_gpu_buffer_layout_t *layout)
{
    uint64_t largest = 0;

    *layout = (coll_gpu_buffer_layout_t){.in_place = coll_gpu_call_in_place(call)};
    for (int side = 0; side < COLL_GPU_SIDES; side++) {
        layout->side[side].blocks = call->view[side].blocks;
        for (int block = 0; block < call->view[side].blocks; block++) {
            coll_gpu_elements_t elements;

            coll_gpu_view_elements(call, call->view[side], block, &elements);
            layout->block[block][side] = (coll_gpu_block_t){
                .address = elements.address, .bytes = elements.count * elements.info.size};
            largest = coll_gpu_max(largest, layout->block[block][side].bytes);
        }
    }
    return largest;
}

static bool begin_sum(coll_gpu_task_t *task, coll_gpu_pipeline_t *pipeline)
{
    coll_gpu_topology_t *flat = &task->network->flat;

    if (flat->nodes == 0 && !coll_gpu_topology_build(flat, NULL, task->team->members.size)) {
        return false;
    }
    task->executor.plan.layout[0] = task->own.layout;
    coll_gpu_task_set_up_pipeline(task, &task->host_copy.call, flat);
    if (coll_gpu_pipeline_prepare(pipeline, false, false) != COLL_GPU_DONE) {
        return false;
    }
    coll_gpu_pipeline_begin(pipeline, describe_host_copy(pipeline->call, task->own.layout));
    return true;
}

static coll_gpu_status_t sum_in_order(coll_gpu_task_t *task)
{
    coll_gpu_pipeline_t *pipeline = task->state;

    if (pipeline->scratch == NULL) {
        COLL_GPU_TRY(task->starting ? COLL_GPU_IN_PROGRESS : coll_gpu_task_await_turn(task));
        if (!begin_sum(task, pipeline)) {
            return coll_gpu_task_abandon(task);
        }
        task->outcome.algorithm = "ordered";
    }
    if (coll_gpu_pipeline_advance(pipeline) == COLL_GPU_IN_PROGRESS) {
        return COLL_GPU_IN_PROGRESS;
    }
    return coll_gpu_task_end(task, coll_gpu_check_poison(&task->pending, pipeline->error));
}

static coll_gpu_status_t progress_ordered(coll_gpu_task_t *task)
{
    return task->phase == ON_HOST ? after_host(task, sum_in_order(task)) : progress(task);
}

const coll_gpu_proto_t coll_gpu_proto_ordered = {.state_bytes = sizeof(coll_gpu_pipeline_t),
                                                 .start = start,
                                                 .progress = progress_ordered,
                                                 .finish = coll_gpu_task_finish_pipeline,
                                                 .release = coll_gpu_task_release_pipeline};
