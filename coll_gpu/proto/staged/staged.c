/*
 * A staged call always works, and needs no agreement: on the wire it is a call on host buffers.
 *
 *     DRAIN -> COPY_IN -> [POISON ->] ON_HOST -> COPY_OUT
 *
 * It shares no memory with its peers. They may be in the stock component already, so it is
 * committed from its start: if it cannot read its buffers it poisons the call, and still takes
 * part.
 *
 * The stock component's order of summing changes with the size. So `ordered` takes its place: the
 * ranks exchange chunks as nodes do, and fold them in rank order.
 */
#include "coll_gpu/proto/staged/staged.h"

#include "coll_gpu/exec/pipeline.h"
#include "coll_gpu/task/stock.h"

typedef enum phase {
    DRAIN,
    COPY_IN,
    POISON,
    ON_HOST,
    COPY_OUT
} phase_t;

typedef struct staged {
    phase_t phase;
    int failure; /* the error of a rank that has no data to give */
    coll_gpu_status_t (*run_on_host)(coll_gpu_task_t *task);
    coll_gpu_pipeline_t pipeline[]; /* one, for `ordered` */
} staged_t;

static coll_gpu_status_t go(coll_gpu_task_t *task, phase_t phase)
{
    ((staged_t *)task->state)->phase = phase;
    return coll_gpu_task_again(task);
}

static coll_gpu_status_t poison(coll_gpu_task_t *task, coll_gpu_reason_t failure)
{
    ((staged_t *)task->state)->failure = coll_gpu_error_of(failure);
    return go(task, POISON);
}

static coll_gpu_status_t drain(coll_gpu_task_t *task)
{
    bool waits = coll_gpu_any_on_device(task->memory) && task->fault == COLL_GPU_NO_REASON;
    coll_gpu_status_t status =
        waits ? coll_gpu_work_poll_default_stream(&task->work) : COLL_GPU_DONE;

    if (status == COLL_GPU_IN_PROGRESS) {
        return status;
    }
    if (!coll_gpu_task_prepare_host_copy(task, false)) {
        return coll_gpu_task_end(task, coll_gpu_team_abandon_call(task->team, MPI_ERR_NO_MEM));
    }
    if (status != COLL_GPU_DONE) {
        return poison(task, coll_gpu_task_log_device(task, "awaiting the default stream", status));
    }
    return task->fault != COLL_GPU_NO_REASON ? poison(task, task->fault) : go(task, COPY_IN);
}

static coll_gpu_status_t copy_in(coll_gpu_task_t *task)
{
    coll_gpu_status_t status = coll_gpu_task_transfer(task, &task->host_copy, COLL_GPU_SOURCE);

    if (coll_gpu_went_wrong(status)) {
        return poison(task, coll_gpu_task_log_device(task, "copying to the host", status));
    }
    return status == COLL_GPU_DONE ? go(task, ON_HOST) : status;
}

static coll_gpu_status_t on_host(coll_gpu_task_t *task, const staged_t *staged)
{
    coll_gpu_status_t status = staged->run_on_host(task);

    if (status != COLL_GPU_IN_PROGRESS && staged->failure != MPI_SUCCESS) {
        return coll_gpu_task_end(task, staged->failure);
    }
    bool copies = coll_gpu_host_copy_has(&task->host_copy, task->call.view[COLL_GPU_TARGET].buffer);
    return status == COLL_GPU_DONE && copies ? go(task, COPY_OUT) : status;
}

static coll_gpu_status_t progress(coll_gpu_task_t *task)
{
    const staged_t *staged = task->state;

    switch (staged->phase) {
    case DRAIN:
        return drain(task);
    case COPY_IN:
        return copy_in(task);
    case POISON:
        return coll_gpu_task_send_poison(task) ? go(task, ON_HOST) : COLL_GPU_IN_PROGRESS;
    case ON_HOST:
        return on_host(task, staged);
    default:
        return coll_gpu_task_copy_out(task);
    }
}

static coll_gpu_status_t start_with(coll_gpu_task_t *task,
                                    coll_gpu_status_t (*run_on_host)(coll_gpu_task_t *))
{
    bool on_device = coll_gpu_any_on_device(task->memory);

    *(staged_t *)task->state = (staged_t){.run_on_host = run_on_host};
    task->commitments++;
    task->outcome = (coll_gpu_outcome_t){
        .path = on_device ? COLL_GPU_PATH_STAGED : COLL_GPU_PATH_HOST, .reason = task->reason};
    if (on_device &&
        (coll_gpu_task_runs(task, COLL_GPU_STAGED) || coll_gpu_task_runs(task, COLL_GPU_ON_HOST))) {
        task->outcome.algorithm =
            coll_gpu_algorithm_with(task->call.collective, COLL_GPU_STAGED)->name;
    }
    return go(task, DRAIN);
}

static coll_gpu_status_t call_stock(coll_gpu_task_t *task)
{
    return coll_gpu_task_call_stock(task, false);
}

static coll_gpu_status_t start_staged(coll_gpu_task_t *task)
{
    return start_with(task, call_stock);
}

static size_t size_of_staged(const coll_gpu_team_t *team)
{
    (void)team;
    return sizeof(staged_t);
}

const coll_gpu_proto_t coll_gpu_proto_staged = {
    .state_size = size_of_staged, .start = start_staged, .progress = progress};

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
    coll_gpu_network_t *network = task->network;

    task->executor.plan.layout[0] = task->own.layout;
    pipeline->comm = task->team->comm;
    pipeline->channel = network->oob.channel + 1;
    pipeline->call = &task->host_copy.call;
    pipeline->route = (coll_gpu_route_t){.schedule = task->call.collective->network,
                                         .topology = &network->flat,
                                         .layout = task->executor.plan.layout,
                                         .node = task->team->members.rank,
                                         .root = task->call.root};
    pipeline->executor = &task->executor;
    pipeline->fragment_bytes = task->team->settings.fragment_bytes;
    pipeline->depth = COLL_GPU_PIPELINE_DEPTH;
    if (!coll_gpu_network_flatten(network) || !coll_gpu_pipeline_prepare(pipeline, false)) {
        return false;
    }
    coll_gpu_pipeline_begin(pipeline, describe_host_copy(pipeline->call, task->own.layout));
    return true;
}

static coll_gpu_status_t sum_in_order(coll_gpu_task_t *task)
{
    coll_gpu_pipeline_t *pipeline = ((staged_t *)task->state)->pipeline;

    if (pipeline->scratch == NULL) {
        COLL_GPU_TRY(task->starting ? COLL_GPU_IN_PROGRESS : coll_gpu_task_await_turn(task));
        if (!begin_sum(task, pipeline)) {
            return coll_gpu_task_end(task, coll_gpu_team_abandon_call(task->team, MPI_ERR_NO_MEM));
        }
        task->outcome.algorithm = "ordered";
    }
    coll_gpu_status_t status = coll_gpu_pipeline_advance(pipeline);
    return status == COLL_GPU_IN_PROGRESS ? status
                                          : coll_gpu_task_end_on_host(task, pipeline->error);
}

static coll_gpu_status_t start_ordered(coll_gpu_task_t *task)
{
    return start_with(task, sum_in_order);
}

static size_t size_of_ordered(const coll_gpu_team_t *team)
{
    return size_of_staged(team) + sizeof(coll_gpu_pipeline_t);
}

static void finish_ordered(coll_gpu_task_t *task)
{
    coll_gpu_pipeline_finish(((staged_t *)task->state)->pipeline);
}

static void release_ordered(void *state)
{
    coll_gpu_pipeline_release(((staged_t *)state)->pipeline);
}

const coll_gpu_proto_t coll_gpu_proto_ordered = {.state_size = size_of_ordered,
                                                 .start = start_ordered,
                                                 .progress = progress,
                                                 .finish = finish_ordered,
                                                 .release = release_ordered};
