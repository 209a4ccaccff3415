#include "coll_gpu/task/execution.h"

#include <inttypes.h>

coll_gpu_reason_t coll_gpu_execution_warm_up(coll_gpu_task_t *task, coll_gpu_execution_t *execution)
{
    coll_gpu_context_t *context = task->work.context;
    coll_gpu_status_t status = coll_gpu_context_need_kernels(context, coll_gpu_task_policy(task));

    if (status != COLL_GPU_DONE) {
        return coll_gpu_driver_reason(status, COLL_GPU_NO_KERNELS);
    }
    if (execution->segment_address == 0) {
        execution->segment_address = coll_gpu_heap_pin(&task->segment->block, context);
    }
    return execution->segment_address != 0 ? COLL_GPU_NO_REASON : COLL_GPU_OUT_OF_MEMORY;
}

bool coll_gpu_execution_is_warm(const coll_gpu_task_t *task)
{
    return (!task->own.irregular || task->own.attributes.exports_tables) &&
           coll_gpu_context_has_kernels(task->work.context, coll_gpu_task_policy(task)) &&
           task->segment->block.region.was_pinned;
}

/* Asks for the descriptors' cache lines all at once; each would otherwise be a wait of its own. */
static void find_layouts(coll_gpu_task_t *task)
{
    coll_gpu_plan_t *plan = &task->executor.plan;

    for (int rank = 0; rank < plan->size; rank++) {
        coll_gpu_descriptor_t *descriptor = coll_gpu_slot_descriptor(&task->slot, rank);

        plan->layout[rank] = coll_gpu_descriptor_layout(descriptor);

        const char *end =
            (const char *)plan->layout[rank] + coll_gpu_buffer_layout_bytes(task->own.layout->rows);
        for (const char *line = (const char *)descriptor->exported; line < end;
             line += COLL_GPU_CACHE_LINE) {
            __builtin_prefetch(line);
        }
    }
}

void coll_gpu_task_run_algorithm(coll_gpu_task_t *task)
{
    coll_gpu_plan_t *plan = &task->executor.plan;
    const coll_gpu_neighbors_t *neighbors = task->team->members.neighbors;

    plan->root = task->call.root;
    plan->alone = task->algorithm->bin == COLL_GPU_SMALL;
    plan->reduces = task->call.op != NULL;
    plan->by_direction =
        neighbors != NULL && neighbors->matching[task->call.form] == COLL_GPU_BY_DIRECTION;
    coll_gpu_plan_clear(plan);
    task->algorithm->plan(plan);
}

coll_gpu_reason_t coll_gpu_execution_plan(coll_gpu_task_t *task)
{
    static const char *const verbs[COLL_GPU_SIDES] = {"sends", "receives"};
    const coll_gpu_plan_t *plan = &task->executor.plan;
    const coll_gpu_ref_t *ref = plan->mismatch;

    find_layouts(task);
    coll_gpu_task_run_algorithm(task);
    if (plan->out_of_memory || !plan->mismatched) {
        return plan->out_of_memory ? COLL_GPU_OUT_OF_MEMORY : COLL_GPU_NO_REASON;
    }
    if (task->team->members.neighbors != NULL) {
        return COLL_GPU_SIZES_DIFFER; /* halo codes post the longest receive that they may need */
    }
    coll_gpu_task_log(task,
                      "rank %d %s %" PRIu64 " bytes where rank %d %s %" PRIu64
                      ". Their counts and datatypes must give the same size.",
                      ref[0].rank, verbs[ref[0].side], coll_gpu_plan_size(plan, ref[0]),
                      ref[1].rank, verbs[ref[1].side], coll_gpu_plan_size(plan, ref[1]));
    return COLL_GPU_MISMATCHED_SIZES;
}

static coll_gpu_reason_t map(coll_gpu_task_t *task, int rank, int space,
                             const coll_gpu_export_t *exported)
{
    return coll_gpu_executor_map(&task->executor, task->work.context, rank, space, exported,
                                 coll_gpu_task_policy(task), !task->starting);
}

static coll_gpu_reason_t reach(coll_gpu_task_t *task, const coll_gpu_execution_t *execution,
                               int rank, int space)
{
    const coll_gpu_descriptor_t *descriptor = coll_gpu_slot_descriptor(&task->slot, rank);
    bool in_bank = space == COLL_GPU_STAGING;

    if (rank == execution->rounds.rank) {
        /* Its bank is placed for each launch. */
        coll_gpu_executor_place(&task->executor, rank, space, 0);
        return COLL_GPU_NO_REASON;
    }
    if (!in_bank) {
        coll_gpu_reason_t reason = map(task, rank, space, &descriptor->exported[space]);
        bool lacks_tables = descriptor->attributes.exports_tables &&
                            !task->executor.reach[rank][COLL_GPU_TABLES].known;

        return reason == COLL_GPU_NO_REASON && lacks_tables
                   ? map(task, rank, COLL_GPU_TABLES, &descriptor->tables)
                   : reason;
    }
    if (!execution->host_banks) {
        return map(task, rank, space, &descriptor->bank);
    }
    coll_gpu_region_t *bank = coll_gpu_pool_attach(&descriptor->bank);
    uint64_t address = 0;
    if (bank != NULL) {
        address = coll_gpu_task_runs(task, COLL_GPU_ON_HOST) ? (uintptr_t)bank->base
                                                             : coll_gpu_region_pin(bank);
    }
    coll_gpu_executor_place(&task->executor, rank, space, address);
    return address != 0 ? COLL_GPU_NO_REASON : COLL_GPU_OUT_OF_MEMORY;
}

static coll_gpu_reason_t prepare(coll_gpu_task_t *task, coll_gpu_execution_t *execution)
{
    const coll_gpu_plan_t *plan = &task->executor.plan;

    coll_gpu_executor_unmap(&task->executor);
    __builtin_prefetch(&coll_gpu_task_partition(task)->done);

    /* A rank that pulls no bytes has no context, and will have no moves. */
    coll_gpu_reason_t reason = task->work.context != NULL
                                   ? coll_gpu_execution_warm_up(task, execution)
                                   : COLL_GPU_NO_REASON;
    if (reason == COLL_GPU_NO_REASON) {
        reason = coll_gpu_execution_plan(task);
    }
    for (size_t i = 0; reason == COLL_GPU_NO_REASON && i < plan->refs; i++) {
        int space = coll_gpu_lower_space(&execution->rounds, plan->ref[i]);

        if (!task->executor.reach[plan->ref[i].rank][space].known) {
            reason = reach(task, execution, plan->ref[i].rank, space);
        }
    }
    return reason;
}

coll_gpu_reason_t coll_gpu_execution_prepare(coll_gpu_task_t *task, coll_gpu_execution_t *execution)
{
    if (!execution->prepared && coll_gpu_task_enter(task)) {
        execution->reason = prepare(task, execution);
        execution->prepared = !(task->starting && coll_gpu_is_failed_import(execution->reason));
    }
    return execution->prepared ? execution->reason : COLL_GPU_NO_REASON;
}

/* Where the CPU reduces, the GPU only copies bytes. */
static coll_gpu_arithmetic_t kernel_arithmetic(const coll_gpu_task_t *task)
{
    return coll_gpu_task_runs(task, COLL_GPU_ON_HOST) ? (coll_gpu_arithmetic_t){0}
                                                      : task->call.arithmetic;
}

static coll_gpu_launch_t *begin_launch(coll_gpu_task_t *task, coll_gpu_arithmetic_t arithmetic)
{
    coll_gpu_launch_begin(&task->executor.launch, task->work.context, arithmetic,
                          task->algorithm->bin, coll_gpu_task_policy(task));
    coll_gpu_work_begin(&task->work, &task->executor.launch);
    coll_gpu_plan_clear(&task->executor.lowered);
    return &task->executor.launch;
}

/* For copies from banks into this rank's buffer. The copy engine needs no turn on a shared GPU. */
static void read_banks(const coll_gpu_execution_t *execution, coll_gpu_launch_t *launch)
{
    /* A rank that copies to itself needs a turn anyway; one kernel is then quickest. */
    if (execution->host_banks && execution->rounds.kept_block < 0) {
        launch->policy.strategy = COLL_GPU_ENGINE;
        launch->from_host = true;
    }
}

static void encode_lowered(coll_gpu_task_t *task, const coll_gpu_execution_t *execution,
                           bool on_cpu)
{
    coll_gpu_executor_t *executor = &task->executor;
    const coll_gpu_staging_t *bank = execution->bank;

    if (bank != NULL) {
        coll_gpu_executor_place(executor, execution->rounds.rank, COLL_GPU_STAGING,
                                on_cpu ? (uintptr_t)bank->region.base : bank->address);
    }
    if (executor->lowered.out_of_memory) {
        executor->launch.result = COLL_GPU_FALLBACK;
    } else if (on_cpu) {
        coll_gpu_executor_run_on_cpu(executor, &executor->lowered, 0, &task->call);
    } else {
        coll_gpu_executor_encode(executor, &executor->lowered, 0);
    }
}

static void encode_round(coll_gpu_task_t *task, coll_gpu_execution_t *execution, bool held)
{
    coll_gpu_executor_t *executor = &task->executor;
    coll_gpu_launch_t *launch = begin_launch(task, kernel_arithmetic(task));

    launch->held = held;
    launch->early = &execution->early;
    launch->spans_gpus = execution->spans_gpus;
    if (executor->plan.pulling) {
        read_banks(execution, launch);
    }
    if (coll_gpu_lower_is_needless(&execution->rounds)) {
        coll_gpu_executor_encode(executor, &executor->plan, 0);
    } else {
        coll_gpu_lower_round(&executor->plan, &execution->rounds, execution->round,
                             &executor->lowered);
        encode_lowered(task, execution, coll_gpu_task_runs(task, COLL_GPU_ON_HOST));
    }
}

void coll_gpu_execution_encode(coll_gpu_task_t *task, coll_gpu_execution_t *execution)
{
    if (!execution->encoded) {
        coll_gpu_signal_t done =
            coll_gpu_execution_signal(task, execution, &coll_gpu_task_partition(task)->done);

        execution->encoded = true;
        encode_round(task, execution, true);
        coll_gpu_launch_arm(&task->executor.launch, &done,
                            coll_gpu_slot_sequence(&task->slot, execution->round));
    }
}

static coll_gpu_status_t end_launch(coll_gpu_task_t *task, const coll_gpu_execution_t *execution,
                                    coll_gpu_flag_t *flag)
{
    coll_gpu_launch_t *launch = &task->executor.launch;
    coll_gpu_signal_t signal = coll_gpu_execution_signal(task, execution, flag);
    /* After a copy by the engine, a look at the stream is microseconds quicker than a flag. */
    bool by_host = execution->host_banks && launch->queued && !launch->used_kernel;

    COLL_GPU_TRY(coll_gpu_work_end(&task->work, launch, &signal,
                                   coll_gpu_slot_sequence(&task->slot, execution->round), by_host));
    return COLL_GPU_IN_PROGRESS;
}

static coll_gpu_status_t watch(coll_gpu_task_t *task, const coll_gpu_execution_t *execution,
                               coll_gpu_flag_t *flag)
{
    return coll_gpu_slot_sees(&task->slot, flag, execution->round)
               ? COLL_GPU_DONE
               : coll_gpu_work_watch(&task->work, flag,
                                     coll_gpu_slot_sequence(&task->slot, execution->round));
}

coll_gpu_status_t coll_gpu_execution_run(coll_gpu_task_t *task, coll_gpu_execution_t *execution)
{
    coll_gpu_partition_t *partition = coll_gpu_task_partition(task);
    coll_gpu_launch_t *launch = &task->executor.launch;

    if (task->work.launched && !coll_gpu_early_has_left(&execution->early)) {
        return watch(task, execution, &partition->done);
    }
    if (!execution->encoded || coll_gpu_launch_is_spoiled(launch)) {
        encode_round(task, execution, false);
    }
    execution->encoded = launch->held = false;
    execution->evicts =
        task->work.context != NULL && coll_gpu_ipc_is_over_budget(task->work.context);
    coll_gpu_partition_tell(partition, coll_gpu_launch_policy(launch), execution->evicts);
    atomic_thread_fence(memory_order_release); /* before the GPU's release of the flag */
    return end_launch(task, execution, &partition->done);
}

/* The element type matters only for its padding. */
static coll_gpu_launch_t *begin_copies(coll_gpu_task_t *task)
{
    coll_gpu_element_t element = kernel_arithmetic(task).element;

    task->executor.plan.layout[task->team->members.rank] = task->own.layout;
    return begin_launch(
        task, (coll_gpu_arithmetic_t){
                  coll_gpu_element_is_padded(element) ? element : COLL_GPU_UINT8, COLL_GPU_COPY});
}

/*
 * Fills the bank for a round, and takes out what an earlier one has left in those windows. In
 * place, the bytes that go out lie before those that come in, so one launch does both.
 */
static void encode_copies(coll_gpu_task_t *task, const coll_gpu_execution_t *execution,
                          uint64_t round)
{
    coll_gpu_executor_t *executor = &task->executor;
    uint64_t lag = execution->rounds.overlap ? 2 : 1;

    if (round >= lag) {
        read_banks(execution, &executor->launch);
        coll_gpu_lower_bank_copies(&executor->plan, &execution->rounds, COLL_GPU_TARGET,
                                   round - lag, &executor->lowered);
    } else if (execution->host_banks) {
        executor->launch.policy.strategy = COLL_GPU_ENGINE;
    }
    coll_gpu_lower_bank_copies(&executor->plan, &execution->rounds, COLL_GPU_SOURCE, round,
                               &executor->lowered);
    encode_lowered(task, execution, false);
}

coll_gpu_status_t coll_gpu_execution_copy(coll_gpu_task_t *task, coll_gpu_execution_t *execution)
{
    coll_gpu_flag_t *copied = &coll_gpu_slot_own_descriptor(&task->slot)->copied;

    if (task->work.launched) {
        return watch(task, execution, copied);
    }
    bool after_overlap = execution->rounds.overlap && execution->round > 0;
    if (after_overlap) {
        /* It still holds round 0, to which the rounds may have wrapped. The launch orders this. */
        atomic_store_explicit(copied, 0, memory_order_relaxed);
    }
    begin_copies(task);
    encode_copies(task, execution, execution->round + after_overlap);
    return end_launch(task, execution, copied);
}

coll_gpu_status_t coll_gpu_execution_copy_ahead(coll_gpu_task_t *task,
                                                coll_gpu_execution_t *execution)
{
    if (execution->copied_to <= execution->round) {
        coll_gpu_launch_t *launch = begin_copies(task);

        launch->stream = task->work.context->side_stream;
        execution->copied_to = execution->round + 1;
        encode_copies(task, execution, execution->copied_to);
        COLL_GPU_TRY(coll_gpu_work_end_aside(&task->work, launch));
    }
    return coll_gpu_work_watch_aside(&task->work);
}

bool coll_gpu_execution_evict(coll_gpu_task_t *task, coll_gpu_execution_t *execution)
{
    if (execution->evicts && !task->starting) { /* closing may wait for the GPU */
        execution->evicts = false;
        coll_gpu_executor_unmap(&task->executor);
        coll_gpu_ipc_trim();
        coll_gpu_slot_mark(&task->slot, &coll_gpu_task_partition(task)->evicted, 0);
    }
    return !execution->evicts;
}

/* The caller has acquired `done`, which orders the relaxed loads here and below. */
bool coll_gpu_partition_has_evicted(const coll_gpu_slot_t *slot, coll_gpu_partition_t *partition)
{
    bool failed =
        (atomic_load_explicit(&partition->done, memory_order_relaxed) & COLL_GPU_FLAG_NOTE) != 0;

    return failed || atomic_load_explicit(&partition->note, memory_order_relaxed) >> 16 == 0 ||
           coll_gpu_slot_sees(slot, &partition->evicted, 0);
}

coll_gpu_policy_t coll_gpu_partition_policy(coll_gpu_partition_t *partition)
{
    uint32_t note = atomic_load_explicit(&partition->note, memory_order_relaxed);

    return (coll_gpu_policy_t){.strategy = (uint8_t)note, .mapping = (uint8_t)(note >> 8)};
}

void coll_gpu_partition_tell(coll_gpu_partition_t *partition, coll_gpu_policy_t policy, bool evicts)
{
    uint32_t note = (uint32_t)evicts << 16 | (uint32_t)policy.mapping << 8 | policy.strategy;

    /* Other ranks poll this line, so even a store that changes nothing would delay a launch. */
    if (atomic_load_explicit(&partition->note, memory_order_relaxed) != note) {
        atomic_store_explicit(&partition->note, note, memory_order_relaxed);
    }
}
