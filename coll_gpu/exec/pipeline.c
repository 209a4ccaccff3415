#include "coll_gpu/exec/pipeline.h"

#include "coll_gpu/call/error.h"
#include "coll_gpu/report/report.h"

/* Of scratch on the device, in fragments: what an allreduce needs at the full depth. */
#define DEVICE_FRAGMENTS (UINT64_C(3) * COLL_GPU_PIPELINE_DEPTH)

/* Device memory is never freed, so its size depends on the call only where one slot outgrows it. */
static coll_gpu_reason_t find_on_device(coll_gpu_pipeline_t *pipeline)
{
    uint64_t bytes = DEVICE_FRAGMENTS * pipeline->fragment_bytes;
    coll_gpu_staging_t *scratch = NULL;

    while (bytes < pipeline->scratch_per_slot) {
        bytes *= 2;
    }
    coll_gpu_reason_t reason =
        coll_gpu_pool_find(COLL_GPU_DEVICE_SCRATCH, pipeline->context, bytes, &scratch);
    if (reason == COLL_GPU_NO_REASON && scratch->holder == NULL) {
        scratch->holder = pipeline;
        pipeline->scratch = scratch;
        pipeline->depth =
            (int)coll_gpu_min(pipeline->depth, scratch->bytes / pipeline->scratch_per_slot);
    }
    return reason;
}

bool coll_gpu_pipeline_prepare(coll_gpu_pipeline_t *pipeline, bool on_device)
{
    pipeline->scratch_per_slot = coll_gpu_route_scratch(&pipeline->route, pipeline->fragment_bytes);
    if (on_device && find_on_device(pipeline) != COLL_GPU_NO_REASON) {
        return false;
    }
    if (pipeline->scratch != NULL) {
        return true;
    }
    pipeline->scratch = coll_gpu_pool_take(pipeline->scratch_per_slot * (uint64_t)pipeline->depth);
    return pipeline->scratch != NULL &&
           (pipeline->context == NULL || coll_gpu_pool_pin(pipeline->scratch, true) != 0);
}

void coll_gpu_pipeline_begin(coll_gpu_pipeline_t *pipeline, uint64_t largest_block)
{
    coll_gpu_route_cut(&pipeline->route, pipeline->fragment_bytes, largest_block);
    pipeline->error = MPI_SUCCESS;
    pipeline->next = pipeline->begun = pipeline->ended = 0;
}

/* The first error stands. */
static void fail(coll_gpu_pipeline_t *pipeline, int error)
{
    if (error == MPI_SUCCESS || pipeline->error != MPI_SUCCESS) {
        return;
    }
    pipeline->error = error;
    if (error == MPI_ERR_TRUNCATE) {
        coll_gpu_log_call_error(pipeline->comm, pipeline->call,
                                "a block's sender and receiver differ on its size, or a rank on "
                                "another node has failed. Check the counts and datatypes, and the "
                                "other ranks' messages.");
    } else {
        coll_gpu_log_call_error(pipeline->comm, pipeline->call,
                                "a fragment could not be planned or sent: error %d.", error);
    }
}

static bool make_room(coll_gpu_pipeline_slot_t *slot)
{
    size_t count = slot->fragment.plan.messages;

    if (count > slot->request_capacity) {
        free(slot->request);
        slot->request = calloc(count, sizeof(MPI_Request));
        slot->request_capacity = slot->request != NULL ? count : 0;
    }
    return count <= slot->request_capacity;
}

static void begin_fragment(coll_gpu_pipeline_t *pipeline, uint64_t number)
{
    uint64_t place = pipeline->begun % (uint64_t)pipeline->depth;
    coll_gpu_pipeline_slot_t *slot = &pipeline->slot[place];
    const coll_gpu_plan_t *plan = &slot->fragment.plan;
    const coll_gpu_staging_t *scratch = pipeline->scratch;
    uint64_t offset = place * pipeline->scratch_per_slot;

    coll_gpu_fragment_plan(&slot->fragment, &pipeline->route, number);
    if (plan->out_of_memory || !make_room(slot)) {
        fail(pipeline, MPI_ERR_NO_MEM);
        return;
    }
    if (plan->mismatched) {
        fail(pipeline, MPI_ERR_TRUNCATE);
    }
    pipeline->begun += plan->moves + plan->messages > 0;
    slot->scratch = scratch->address + offset;
    slot->buffer = coll_gpu_staging_base(scratch) + offset;
    slot->stage = slot->stages_sent = 0;
    for (size_t i = 0; i < plan->messages; i++) {
        const coll_gpu_message_t *message = &plan->message[i];

        if (message->incoming) {
            fail(pipeline, coll_gpu_services.receive(
                               pipeline->comm, pipeline->channel + message->stage, message->peer,
                               slot->buffer + message->offset, message->bytes,
                               coll_gpu_services.packed, &slot->request[i]));
        }
    }
}

static coll_gpu_status_t start_moves(coll_gpu_pipeline_t *pipeline, coll_gpu_pipeline_slot_t *slot)
{
    coll_gpu_executor_t *executor = pipeline->executor;
    coll_gpu_context_t *context = pipeline->context;

    if (context == NULL) {
        coll_gpu_executor_place(executor, 0, COLL_GPU_STAGING, (uintptr_t)slot->buffer);
        coll_gpu_executor_run_on_cpu(executor, &slot->fragment.plan, slot->stage, pipeline->call);
        return COLL_GPU_DONE;
    }
    coll_gpu_executor_place(executor, 0, COLL_GPU_STAGING, slot->scratch);
    coll_gpu_launch_begin(&executor->launch, context, pipeline->call->arithmetic, COLL_GPU_LARGE,
                          pipeline->policy);
    coll_gpu_executor_encode(executor, &slot->fragment.plan, slot->stage);
    COLL_GPU_TRY(coll_gpu_launch_end(&executor->launch, NULL, 0));
    return executor->launch.queued ? coll_gpu_event_record(context, context->stream, &slot->moved)
                                   : COLL_GPU_DONE;
}

static bool moves_are_done(coll_gpu_pipeline_t *pipeline, coll_gpu_pipeline_slot_t *slot)
{
    coll_gpu_status_t status = COLL_GPU_DONE;

    if (slot->moved == NULL && pipeline->error == MPI_SUCCESS) {
        status = start_moves(pipeline, slot);
    }
    if (slot->moved != NULL) {
        status = coll_gpu_event_query(slot->moved);
    }
    if (status == COLL_GPU_IN_PROGRESS) {
        return false;
    }
    if (coll_gpu_went_wrong(status)) {
        if (pipeline->error == MPI_SUCCESS) {
            pipeline->error = coll_gpu_error_of(
                coll_gpu_check_device(pipeline->comm, pipeline->call, "moving the data", status));
        }
        coll_gpu_stream_synchronize(pipeline->context->stream);
    }
    coll_gpu_event_release(pipeline->context, &slot->moved);
    return true;
}

static void send_stage(coll_gpu_pipeline_t *pipeline, coll_gpu_pipeline_slot_t *slot)
{
    for (size_t i = 0; i < slot->fragment.plan.messages; i++) {
        const coll_gpu_message_t *message = &slot->fragment.plan.message[i];
        size_t bytes = pipeline->error == MPI_SUCCESS ? message->bytes : 0;

        if (!message->incoming && message->stage == slot->stage) {
            fail(pipeline,
                 coll_gpu_services.send(pipeline->comm, pipeline->channel + message->stage,
                                        message->peer, slot->buffer + message->offset, bytes,
                                        coll_gpu_services.packed, &slot->request[i]));
            coll_gpu_network_bytes += bytes;
        }
    }
    slot->stages_sent++;
}

/* What the stage brings in; and after the last stage, all that the fragment has sent. */
static bool messages_are_through(coll_gpu_pipeline_t *pipeline, coll_gpu_pipeline_slot_t *slot)
{
    for (size_t i = 0; i < slot->fragment.plan.messages; i++) {
        const coll_gpu_message_t *message = &slot->fragment.plan.message[i];
        MPI_Request *request = &slot->request[i];
        int error = MPI_SUCCESS;

        if (*request == NULL ||
            slot->stage != (message->incoming ? message->stage : COLL_GPU_STAGES - 1)) {
            continue;
        }
        if (!coll_gpu_services.request_test(request, message->incoming ? message->bytes : 0,
                                            &error)) {
            return false;
        }
        *request = NULL;
        fail(pipeline, error);
    }
    return true;
}

/* It sends only the stages that the fragment before it has sent. */
static void advance_fragment(coll_gpu_pipeline_t *pipeline, coll_gpu_pipeline_slot_t *slot,
                             int stages_allowed)
{
    for (; slot->stage < COLL_GPU_STAGES; slot->stage++) {
        if (slot->stages_sent == slot->stage) {
            if (slot->stage >= stages_allowed || !moves_are_done(pipeline, slot)) {
                return;
            }
            send_stage(pipeline, slot);
        }
        if (!messages_are_through(pipeline, slot)) {
            return;
        }
    }
}

coll_gpu_status_t coll_gpu_pipeline_advance(coll_gpu_pipeline_t *pipeline)
{
    const coll_gpu_route_t *route = &pipeline->route;
    uint64_t depth = (uint64_t)pipeline->depth;
    int stages_allowed = COLL_GPU_STAGES;

    for (; pipeline->next < route->fragments && pipeline->begun - pipeline->ended < depth;
         pipeline->next++) {
        if (coll_gpu_route_leader(route, pipeline->next, route->node) ==
            pipeline->call->members->rank) {
            begin_fragment(pipeline, pipeline->next);
        }
    }
    for (uint64_t i = pipeline->ended; i < pipeline->begun; i++) {
        coll_gpu_pipeline_slot_t *slot = &pipeline->slot[i % depth];

        advance_fragment(pipeline, slot, stages_allowed);
        stages_allowed = slot->stages_sent;
        pipeline->ended += i == pipeline->ended && slot->stage == COLL_GPU_STAGES;
    }
    if (pipeline->next < route->fragments || pipeline->ended < pipeline->begun) {
        return COLL_GPU_IN_PROGRESS;
    }
    return pipeline->error == MPI_SUCCESS ? COLL_GPU_DONE : COLL_GPU_FAILED;
}

void coll_gpu_pipeline_finish(coll_gpu_pipeline_t *pipeline)
{
    coll_gpu_pool_give_back(pipeline->scratch);
    pipeline->scratch = NULL;
}

void coll_gpu_pipeline_release(coll_gpu_pipeline_t *pipeline)
{
    for (int i = 0; i < COLL_GPU_PIPELINE_DEPTH; i++) {
        coll_gpu_plan_release(&pipeline->slot[i].fragment.plan);
        free(pipeline->slot[i].request);
    }
}
