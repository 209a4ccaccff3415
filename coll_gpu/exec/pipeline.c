#include "coll_gpu/exec/pipeline.h"

#include "coll_gpu/call/error.h"
#include "coll_gpu/report/report.h"

/* Of scratch, in units of the route's size. Short fragments have the full depth in that. */
#define FIRST_SCRATCH 12
#define MOST_SCRATCH (UINT64_C(4) * COLL_GPU_FRAGMENT_ROOM)

/* Device memory is never freed, so its size depends on the call only where one slot outgrows it. */
coll_gpu_status_t coll_gpu_pipeline_prepare(coll_gpu_pipeline_t *pipeline, bool on_device,
                                            bool patient)
{
    coll_gpu_route_t *route = &pipeline->route;
    uint64_t bytes = FIRST_SCRATCH * route->size;
    coll_gpu_staging_t *scratch = NULL;

    /* The call may yet be zero-copy, with a node for each rank. */
    if (pipeline->lane_capacity < route->topology->ranks) {
        free(pipeline->lane);
        pipeline->lane = calloc((size_t)route->topology->ranks, sizeof *pipeline->lane);
        pipeline->lane_capacity = pipeline->lane != NULL ? route->topology->ranks : 0;
    }
    while (bytes < route->schedule->shape->most_scratch(route)) {
        bytes *= 2;
    }
    if ((route->lane = pipeline->lane) == NULL ||
        (on_device && coll_gpu_pool_find(COLL_GPU_DEVICE_SCRATCH, pipeline->context, bytes,
                                         &scratch) != COLL_GPU_NO_REASON)) {
        return COLL_GPU_FAILED;
    }
    if (scratch != NULL && scratch->holder == NULL) {
        scratch->holder = pipeline->holder;
        pipeline->scratch = scratch;
        return COLL_GPU_DONE;
    }
    if (scratch != NULL && patient) {
        return COLL_GPU_IN_PROGRESS;
    }
    pipeline->scratch = coll_gpu_pool_take(bytes);
    return pipeline->scratch != NULL &&
                   (pipeline->context == NULL || coll_gpu_pool_pin(pipeline->scratch, true) != 0)
               ? COLL_GPU_DONE
               : COLL_GPU_FAILED;
}

static void exchange_scratch(coll_gpu_pipeline_t *pipeline, coll_gpu_staging_t *more)
{
    coll_gpu_pool_give_back(pipeline->scratch);
    more->holder = pipeline->holder;
    pipeline->scratch = more;
}

/*
 * While no fragment is under way. Long fragments need the bank for their depth, and a nonblocking
 * call moves there to make room for the next. All ranks are in this call by now, so another that
 * waits for the bank will get it.
 */
static void try_bank(coll_gpu_pipeline_t *pipeline)
{
    const coll_gpu_staging_t *scratch = pipeline->scratch;
    coll_gpu_staging_t *bank = NULL;

    if (scratch->purpose == COLL_GPU_DEVICE_SCRATCH && pipeline->bank_bytes > scratch->bytes &&
        (pipeline->wanted > scratch->bytes || pipeline->call->form == COLL_GPU_NONBLOCKING)) {
        coll_gpu_pool_find(COLL_GPU_DEVICE_BANK, pipeline->context, pipeline->bank_bytes, &bank);
    }
    if (bank != NULL && bank->holder == NULL) {
        exchange_scratch(pipeline, bank);
    }
}

static void try_more_on_host(coll_gpu_pipeline_t *pipeline)
{
    coll_gpu_staging_t *more = coll_gpu_pool_take(pipeline->wanted);

    if (more != NULL && (pipeline->context == NULL || coll_gpu_pool_pin(more, false) != 0)) {
        exchange_scratch(pipeline, more);
    } else {
        coll_gpu_pool_give_back(more);
    }
}

void coll_gpu_pipeline_begin(coll_gpu_pipeline_t *pipeline, uint64_t largest_block)
{
    coll_gpu_route_t *route = &pipeline->route;
    uint64_t fragments = 0;

    coll_gpu_route_cut(route, largest_block);
    for (int i = 0; i < route->lanes; i++) {
        fragments +=
            coll_gpu_divide_up(route->lane[i].windows, route->topology->leaders[route->node].count);
    }
    pipeline->wanted = coll_gpu_min(coll_gpu_min(pipeline->depth, fragments) * route->scratch,
                                    MOST_SCRATCH * route->size);
    pipeline->error = MPI_SUCCESS;
    pipeline->begun = pipeline->ended = 0;
    if (route->scratch == 0) {
        coll_gpu_pipeline_finish(pipeline); /* the next call can have the scratch memory at once */
        return;
    }
    if (pipeline->scratch->context == NULL && pipeline->wanted > pipeline->scratch->bytes) {
        try_more_on_host(pipeline);
    }
    try_bank(pipeline);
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

static int channel_of(const coll_gpu_pipeline_t *pipeline, const coll_gpu_message_t *message)
{
    return pipeline->channel + coll_gpu_route_channel(&pipeline->route, message->stage);
}

static void *data_of(const coll_gpu_pipeline_slot_t *slot, const coll_gpu_message_t *message)
{
    coll_gpu_ref_t ref = message->ref;

    if (ref.side == COLL_GPU_STAGING) {
        return slot->buffer + ref.offset;
    }
    const coll_gpu_buffer_layout_t *layout = slot->fragment.plan.layout[ref.rank];
    return (char *)(uintptr_t)coll_gpu_buffer_layout_address(layout, ref.side, ref.block) +
           ref.offset;
}

static void post_receives(coll_gpu_pipeline_t *pipeline, coll_gpu_pipeline_slot_t *slot, bool late)
{
    for (size_t i = 0; i < slot->fragment.plan.messages; i++) {
        const coll_gpu_message_t *message = &slot->fragment.plan.message[i];

        if (message->incoming && (message->stage >= pipeline->route.first_late) == late) {
            fail(pipeline,
                 coll_gpu_services.receive(pipeline->comm, channel_of(pipeline, message),
                                           message->peer, data_of(slot, message), message->bytes,
                                           coll_gpu_services.packed, &slot->request[i]));
        }
    }
}

static void begin_fragment(coll_gpu_pipeline_t *pipeline, coll_gpu_lane_t lane, uint64_t place)
{
    coll_gpu_pipeline_slot_t *slot = &pipeline->slot[place];
    const coll_gpu_plan_t *plan = &slot->fragment.plan;
    const coll_gpu_staging_t *scratch = pipeline->scratch;
    uint64_t offset = place * pipeline->route.scratch;

    coll_gpu_fragment_plan(&slot->fragment, &pipeline->route, lane);
    if (plan->out_of_memory || !make_room(slot)) {
        fail(pipeline, MPI_ERR_NO_MEM);
        return;
    }
    if (plan->mismatched) {
        fail(pipeline, MPI_ERR_TRUNCATE);
    }
    pipeline->begun += plan->moves + plan->messages > 0;
    if (pipeline->route.scratch > 0) {
        slot->scratch = scratch->address + offset;
        slot->buffer = coll_gpu_staging_base(scratch) + offset;
    }
    slot->stage = 0;
    slot->step = COLL_GPU_AWAITS_MOVES;
    post_receives(pipeline, slot, false);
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
            fail(pipeline, coll_gpu_services.send(pipeline->comm, channel_of(pipeline, message),
                                                  message->peer, data_of(slot, message), bytes,
                                                  coll_gpu_services.packed, &slot->request[i]));
            coll_gpu_network_bytes += bytes;
        }
    }
}

/* Those that have been posted, in one direction, up to this stage. */
static bool messages_are_through(coll_gpu_pipeline_t *pipeline, coll_gpu_pipeline_slot_t *slot,
                                 bool incoming)
{
    for (size_t i = 0; i < slot->fragment.plan.messages; i++) {
        const coll_gpu_message_t *message = &slot->fragment.plan.message[i];
        MPI_Request *request = &slot->request[i];
        int error = MPI_SUCCESS;

        if (*request == NULL || message->incoming != incoming || message->stage > slot->stage) {
            continue;
        }
        if (!coll_gpu_services.request_test(request, incoming ? message->bytes : 0, &error)) {
            return false;
        }
        *request = NULL;
        fail(pipeline, error);
    }
    return true;
}

/*
 * It begins only the stages that the fragment before it has sent. That keeps the messages in order,
 * and the short sums of earlier fragments from queueing behind several long launches.
 */
static void advance_fragment(coll_gpu_pipeline_t *pipeline, coll_gpu_pipeline_slot_t *slot,
                             int stages_allowed)
{
    const coll_gpu_route_t *route = &pipeline->route;

    for (; slot->stage < stages_allowed; slot->stage++, slot->step = COLL_GPU_AWAITS_MOVES) {
        bool turns_late = slot->stage == route->first_late;

        if (slot->step == COLL_GPU_AWAITS_MOVES && moves_are_done(pipeline, slot)) {
            slot->step = COLL_GPU_AWAITS_SENDS;
        }
        /* Late messages land on what was sent early, and the next fragment's on all. */
        bool needs_sends = turns_late || slot->stage + 1 == route->stages;
        if (slot->step == COLL_GPU_AWAITS_SENDS &&
            (!needs_sends || messages_are_through(pipeline, slot, false))) {
            if (turns_late) {
                post_receives(pipeline, slot, true);
            }
            send_stage(pipeline, slot);
            slot->step = COLL_GPU_AWAITS_RECEIVES;
        }
        if (slot->step != COLL_GPU_AWAITS_RECEIVES || !messages_are_through(pipeline, slot, true)) {
            return;
        }
    }
}

coll_gpu_status_t coll_gpu_pipeline_advance(coll_gpu_pipeline_t *pipeline)
{
    coll_gpu_route_t *route = &pipeline->route;
    int stages_allowed = route->stages;
    coll_gpu_lane_t lane;

    if (pipeline->ended > 0 && pipeline->ended == pipeline->begun && route->lanes > 0 &&
        route->scratch > 0) {
        try_bank(pipeline); /* it may have come free */
    }
    uint64_t depth = coll_gpu_pipeline_depth(pipeline);
    while (pipeline->begun - pipeline->ended < depth && coll_gpu_route_next(route, &lane)) {
        if (coll_gpu_route_leader(route, lane, route->node) == pipeline->call->members->rank) {
            begin_fragment(pipeline, lane, pipeline->begun % depth);
        }
    }
    for (uint64_t i = pipeline->ended; i < pipeline->begun; i++) {
        coll_gpu_pipeline_slot_t *slot = &pipeline->slot[i % depth];

        advance_fragment(pipeline, slot, stages_allowed);
        stages_allowed = slot->stage + (slot->step == COLL_GPU_AWAITS_RECEIVES);
        pipeline->ended += i == pipeline->ended && slot->stage == route->stages;
    }
    if (route->lanes > 0 || pipeline->ended < pipeline->begun) {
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
    free(pipeline->lane);
}
