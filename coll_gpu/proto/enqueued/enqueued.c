/*
 * The enqueued protocol: a rank puts concurrent kernels on its communicator's stream, and returns.
 * It has one phase, and waits for no other host. plan/channel.h says how the kernels meet.
 *
 * The ranks have not seen each other's buffers. So all plan for the same outlines, and arrive at
 * the same rounds and the same places in the channels. Each then gives the moves its own sizes. The
 * kernels compare a signature of those, pair by pair.
 *
 * There is nothing to fall back to, since peers may have enqueued the call already. A rank that
 * cannot enqueue it aborts the team, which ends their kernels.
 */
#include "coll_gpu/task/execution.h"
#include "coll_gpu/team/budget.h"

#include <inttypes.h>

static uint32_t mix(uint64_t a, uint64_t b)
{
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);

    return (uint32_t)((a * odd ^ b) * odd >> 32);
}

static bool is_reachable(const coll_gpu_memory_t *memory, const coll_gpu_context_t *context)
{
    return memory->allocator == COLL_GPU_FROM_MANAGED ||
           (memory->device == context->device &&
            (memory->context == NULL || memory->context == context->handle));
}

static int refuse(const coll_gpu_task_t *task, int error, const char *what)
{
    coll_gpu_task_log(task,
                      "%s cannot be enqueued. Make this call on a communicator without "
                      "coll_gpu_stream.",
                      what);
    return error;
}

/* Memory that a graph allocates is not there until that runs, and so passes for the host's. */
static bool is_of_graph(const coll_gpu_memory_t *memory, bool capturing)
{
    return capturing && memory->kind == COLL_GPU_PAGEABLE && !coll_gpu_cpu_can_read(memory->low);
}

static int check_call(const coll_gpu_task_t *task, const coll_gpu_ordering_t *ordering,
                      const coll_gpu_channel_set_t *set, bool capturing)
{
    if (task->fault != COLL_GPU_NO_REASON) {
        return coll_gpu_error_of(task->fault);
    }
    if (coll_gpu_kernels_lack(&task->call) != COLL_GPU_NO_REASON) {
        return refuse(task, MPI_ERR_OP,
                      "a user's op, or a reduction of a type that the GPU lacks,");
    }
    for (const coll_gpu_memory_t *memory = task->memory; memory < task->memory + COLL_GPU_BUFFERS;
         memory++) {
        if (memory->kind == COLL_GPU_EMPTY || is_of_graph(memory, capturing)) {
            continue;
        }
        if (memory->kind != COLL_GPU_PARTLY_FOREIGN && memory->kind != COLL_GPU_DEVICE) {
            return refuse(task, MPI_ERR_BUFFER, "a call on host memory");
        }
        if (memory->kind == COLL_GPU_PARTLY_FOREIGN ||
            !is_reachable(memory, ordering->stream.context)) {
            return refuse(task, MPI_ERR_BUFFER, "a call on memory of another GPU or context");
        }
    }
    if (task->call.banks_target) {
        return refuse(task, MPI_ERR_ARG, "a result in place that is longer than the first block");
    }
    return set->own != NULL ? MPI_SUCCESS
                            : refuse(task, MPI_ERR_TOPOLOGY,
                                     "a call on a topology that was not there to be duplicated");
}

/*
 * The first algorithm of the call's bin in which all ranks work together. All must build one plan,
 * so a call in which a rank knows only its own sizes is large.
 */
static void choose_algorithm(coll_gpu_task_t *task, const coll_gpu_group_t *group)
{
    coll_gpu_span_t span = group->gpus > 1 ? COLL_GPU_ONE_NODE : COLL_GPU_ONE_GPU;
    coll_gpu_bin_t bin = task->call.collective->sizes == COLL_GPU_VARYING
                             ? COLL_GPU_LARGE
                             : coll_gpu_bin_for(&task->team->settings, &task->call, span,
                                                task->own.attributes.largest_block);

    task->algorithm = task->call.collective->algorithms;
    while (task->algorithm->bin != bin || task->algorithm->schedule != COLL_GPU_TOGETHER) {
        task->algorithm++;
    }
}

/*
 * A reduction may be in place on some ranks only. It needs no plan of its own for that, since each
 * window of a rank's first block has been sent before the result lands on it.
 */
static void plan_for_outlines(coll_gpu_task_t *task, const coll_gpu_channel_set_t *set)
{
    coll_gpu_plan_t *plan = &task->executor.plan;

    for (int rank = 0; rank < plan->size; rank++) {
        plan->layout[rank] = set->outline[rank];
        plan->gpu_of[rank] = set->gpu_of[rank];
    }
    set->outline[set->group.rank]->in_place = task->own.layout->in_place && task->call.op == NULL;
    coll_gpu_plan_take_all(plan);
    choose_algorithm(task, &set->group);
    coll_gpu_task_run_algorithm(task);
}

/*
 * Gives a move the size of this rank's blocks in it, and adds that to the signatures of its ranks.
 * A root that scatters in place has no target, and so its own block stays.
 */
static bool size_move(const coll_gpu_task_t *task, size_t index, uint32_t *signature)
{
    const coll_gpu_buffer_layout_t *own = task->own.layout;
    coll_gpu_move_t *move = &task->executor.plan.move[index];
    const coll_gpu_ref_t *first = &task->executor.plan.ref[move->first_ref];
    const coll_gpu_ref_t *end = first + move->sources + move->targets;
    uint32_t ranks = 0;
    bool involved = false;

    for (const coll_gpu_ref_t *ref = first; ref < end; ref++) {
        ranks |= 1U << ref->rank;
        if (ref->rank != task->team->members.rank) {
            continue;
        }
        uint64_t bytes = coll_gpu_buffer_layout_size(own, ref->side, ref->block);
        if (involved && bytes != move->bytes && own->side[ref->side].blocks > 0) {
            coll_gpu_task_log(task,
                              "this rank sends itself %" PRIu64 " bytes and receives %" PRIu64
                              ". Its counts and datatypes must give the same size.",
                              move->bytes, bytes);
            return false;
        }
        move->bytes = bytes;
        involved = true;
    }
    for (; involved && ranks != 0; ranks &= ranks - 1) {
        signature[__builtin_ctz(ranks)] += mix(index + 1, move->bytes);
    }
    if (!involved) {
        move->bytes = task->own.attributes.largest_block;
    }
    return true;
}

static int size_moves(const coll_gpu_task_t *task, const coll_gpu_channel_set_t *set,
                      coll_gpu_channel_t *channel)
{
    uint64_t call = coll_gpu_signature_word(coll_gpu_signature_of(&task->call, COLL_GPU_TOGETHER));
    uint32_t signature[COLL_GPU_CHANNEL_RANKS] = {0};

    for (size_t i = 0; i < task->executor.plan.moves; i++) {
        if (!size_move(task, i, signature)) {
            return MPI_ERR_TRUNCATE;
        }
    }
    for (int i = 0; i < set->group.count; i++) {
        int rank = set->group.member[i];

        channel[i] = (coll_gpu_channel_t){
            set->address[rank],
            .enqueued = {mix(call, signature[rank]) & ~COLL_GPU_MORE_SHOTS, (uint32_t)rank}};
    }
    return MPI_SUCCESS;
}

static coll_gpu_status_t enqueue_round(coll_gpu_task_t *task, coll_gpu_ordering_t *ordering,
                                       coll_gpu_group_t *group, const coll_gpu_channel_t *channel,
                                       bool capturing)
{
    const coll_gpu_buffer_layout_t *layout[COLL_GPU_CHANNEL_RANKS];
    coll_gpu_executor_t *executor = &task->executor;
    coll_gpu_launch_t *launch = &executor->launch;
    coll_gpu_shots_t shots;

    coll_gpu_lower_shots(&executor->plan, group, &executor->lowered, &shots);
    if (executor->plan.out_of_memory || executor->lowered.out_of_memory) {
        return COLL_GPU_FALLBACK;
    }
    layout[group->rank] = task->own.layout;
    executor->lowered.layout = layout;
    shots.enqueued = true;

    coll_gpu_launch_begin(launch, ordering->stream.context, task->call.arithmetic,
                          task->algorithm->bin, (coll_gpu_policy_t){0});
    launch->stream = ordering->stream.handle;
    launch->blocks = coll_gpu_budget_grid(ordering, shots.rows, capturing);
    launch->capturing = capturing;
    launch->spans_gpus = group->gpus > 1;
    coll_gpu_executor_encode_shots(executor, shots, channel);
    executor->lowered.layout = NULL;
    launch->encoder.batch.flag = coll_gpu_ordering_watch_address(ordering);
    launch->encoder.batch.sequence = !capturing;
    coll_gpu_launch_fence(launch);
    ordering->launched += launch->result == COLL_GPU_DONE && !capturing ? launch->blocks : 0;
    return launch->result;
}

/* The datatypes may be freed as soon as the call returns. */
static bool hold_tables(const coll_gpu_task_t *task, coll_gpu_ordering_t *ordering, bool capturing)
{
    const coll_gpu_buffer_layout_t *layout = task->own.layout;
    bool held = true;

    for (int side = 0; task->own.irregular && side < COLL_GPU_SIDES; side++) {
        for (int row = 0; row < coll_gpu_side_rows(&layout->side[side]); row++) {
            coll_gpu_table_t *table = layout->block[row][side].pattern.table;

            held &= table == NULL || coll_gpu_ordering_hold(ordering, table, capturing);
        }
    }
    return held;
}

/*
 * Where edges go both ways and each rank has one size for all, the larger is alike on all ranks. In
 * a scatter, only the root knows whether its own move has bytes, and that may be a round's only
 * one.
 */
static coll_gpu_group_t group_for(const coll_gpu_task_t *task, const coll_gpu_channel_set_t *set)
{
    coll_gpu_element_t element = task->call.arithmetic.element;
    coll_gpu_group_t group = set->group;

    group.takes_packets = coll_gpu_element_bytes(element) <= COLL_GPU_PACKET_DATA &&
                          !coll_gpu_element_is_padded(element);
    if ((set->symmetric && task->call.buffer[COLL_GPU_RECV].counts == NULL) ||
        task->call.collective->id == COLL_GPU_ID_scatter) {
        group.longest = task->own.attributes.largest_block;
    } else {
        group.varying = task->call.collective->sizes == COLL_GPU_VARYING;
    }
    return group;
}

static coll_gpu_status_t enqueue_rounds(coll_gpu_task_t *task, coll_gpu_ordering_t *ordering,
                                        const coll_gpu_channel_set_t *set,
                                        const coll_gpu_channel_t *channel, bool capturing)
{
    coll_gpu_group_t group = group_for(task, set);

    for (int i = 0; i < group.count; i++) {
        coll_gpu_executor_place(&task->executor, group.member[i], COLL_GPU_STAGING,
                                set->address[group.member[i]]);
    }
    do {
        COLL_GPU_TRY(enqueue_round(task, ordering, &group, channel, capturing));
        COLL_GPU_TRY(hold_tables(task, ordering, capturing) ? COLL_GPU_DONE : COLL_GPU_FALLBACK);
    } while (group.next_move < task->executor.plan.moves);
    return COLL_GPU_DONE;
}

static int error_of(const coll_gpu_task_t *task, coll_gpu_status_t status)
{
    return coll_gpu_error_of(coll_gpu_task_check(task, "enqueuing the call", status));
}

static int enqueue(coll_gpu_task_t *task, coll_gpu_ordering_t *ordering)
{
    const coll_gpu_channel_set_t *set = &ordering->set[task->team != task->team->whole];
    coll_gpu_channel_t channel[COLL_GPU_CHANNEL_RANKS];
    bool capturing = false;
    int error = error_of(task, coll_gpu_user_stream_follow(&ordering->stream, &capturing));

    if (error != MPI_SUCCESS ||
        (error = check_call(task, ordering, set, capturing)) != MPI_SUCCESS) {
        return error;
    }
    if (!coll_gpu_task_lay_out(task)) {
        return MPI_ERR_NO_MEM;
    }
    plan_for_outlines(task, set);
    if ((error = size_moves(task, set, channel)) != MPI_SUCCESS) {
        return error;
    }
    task->outcome =
        (coll_gpu_outcome_t){.path = COLL_GPU_PATH_ENQUEUED, .algorithm = task->algorithm->name};

    coll_gpu_ordering_begin_call(ordering);
    coll_gpu_status_t status = enqueue_rounds(task, ordering, set, channel, capturing);
    coll_gpu_ordering_end_call(ordering, set, capturing);
    return error_of(task, status);
}

static coll_gpu_status_t start(coll_gpu_task_t *task)
{
    coll_gpu_ordering_t *ordering = task->team->whole->ordering;
    int error = MPI_SUCCESS;

    COLL_GPU_TRY(coll_gpu_task_opt_out(task));
    if (coll_gpu_context_is_alive(ordering->stream.context)) {
        coll_gpu_scope_t scope = coll_gpu_context_use(ordering->stream.context);

        error = enqueue(task, ordering);
        coll_gpu_context_leave(scope);
    } else {
        error = refuse(task, MPI_ERR_OTHER, "a call after a reset of the stream's context");
    }
    if (error != MPI_SUCCESS) {
        coll_gpu_team_abort(task->team, error);
        ordering->monitor.explained = true;
    }
    return coll_gpu_task_end(task, error);
}

const coll_gpu_proto_t coll_gpu_proto_enqueued = {.start = start, .progress = start};
