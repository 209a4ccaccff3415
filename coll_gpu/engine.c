/*
 * The engine's entry points, its lock, and the list of operations that progress advances.
 *
 * The lock is recursive, because a step that calls the MPI library may drive its progress, and that
 * may start a collective. Such a call only joins the list: one frame at a time takes steps.
 */
#include "coll_gpu/engine.h"

#include "coll_gpu/cuda/table.h"
#include "coll_gpu/memory/keeper.h"
#include "coll_gpu/operation/operation.h"
#include "coll_gpu/report/trace.h"

#include <pthread.h>

#define POLLS_PER_CLOCK 32

coll_gpu_services_t coll_gpu_services;

static struct {
    pthread_mutex_t lock;
    bool threaded;
    bool stepping;
    atomic_bool busy; /* a list is not empty; read without the lock, as a hint */
    TAILQ_HEAD(, coll_gpu_operation) active;
    TAILQ_HEAD(, coll_gpu_group) in_host_call;
    LIST_HEAD(, coll_gpu_group) groups;
    unsigned polls;
    int64_t patrolled_at;
} engine = {.lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP,
            .active = TAILQ_HEAD_INITIALIZER(engine.active),
            .in_host_call = TAILQ_HEAD_INITIALIZER(engine.in_host_call)};

static void lock(void)
{
    if (engine.threaded) {
        pthread_mutex_lock(&engine.lock);
    }
}

static bool try_lock(void)
{
    return !engine.threaded || pthread_mutex_trylock(&engine.lock) == 0;
}

static void unlock(void)
{
    if (engine.threaded) {
        pthread_mutex_unlock(&engine.lock);
    }
}

void coll_gpu_engine_start(const coll_gpu_services_t *services, bool threaded)
{
    coll_gpu_services = *services;
    engine.threaded = threaded;
    coll_gpu_trace_start();
}

void coll_gpu_engine_preload(const coll_gpu_settings_t *settings)
{
    lock();
    coll_gpu_preload_current(settings);
    unlock();
}

void coll_gpu_engine_report(int world_rank, bool even_if_empty)
{
    lock();
    coll_gpu_report_flush(world_rank, even_if_empty);
    unlock();
}

void coll_gpu_engine_stop(void)
{
    coll_gpu_group_t *group = NULL;

    /* A request that was never freed keeps its communicator. Peers must not take us for dead. */
    LIST_FOREACH(group, &engine.groups, among_all)
    {
        coll_gpu_door_quit(&group->meeting.segment.door);
    }
    coll_gpu_operation_free_spares();
    coll_gpu_ipc_close_all();
    coll_gpu_bank_free_all();
    coll_gpu_region_free_cached();
    coll_gpu_heap_free_all();
    coll_gpu_context_release_all();
}

static void note_whether_busy(void)
{
    atomic_store_explicit(&engine.busy,
                          !TAILQ_EMPTY(&engine.active) || !TAILQ_EMPTY(&engine.in_host_call),
                          memory_order_relaxed);
}

static void activate(coll_gpu_operation_t *op)
{
    op->alone = TAILQ_EMPTY(&engine.active);
    coll_gpu_operation_begin(op);
    TAILQ_INSERT_TAIL(&engine.active, op, active);
    op->is_active = true;
    op->holds_keeper = coll_gpu_any_on_device(op->memory);
    if (op->holds_keeper) {
        coll_gpu_keeper_call_begins();
    }
    note_whether_busy();
}

static void deactivate(coll_gpu_operation_t *op)
{
    TAILQ_REMOVE(&engine.active, op, active);
    op->is_active = false;
    if (op->holds_keeper) {
        coll_gpu_keeper_call_ends();
    }
    note_whether_busy();
}

/* Returns true if a started run has just ended, whose owner must be told once the lock is free. */
static bool step(coll_gpu_operation_t *op)
{
    if (engine.stepping || !op->is_active) {
        return false;
    }
    engine.stepping = true;
    coll_gpu_operation_advance(op);
    engine.stepping = false;
    if (op->step != NULL) {
        return false;
    }
    deactivate(op);

    bool started = op->started;
    op->started = false;
    return started;
}

static void tell_owner(const coll_gpu_operation_t *op)
{
    if (coll_gpu_tracing) {
        coll_gpu_trace_end(&op->call, op->range);
    }
    op->done(op->owner, op->run.error);
}

/* Time that the process spends outside MPI hardly counts as waiting. */
static void patrol(void)
{
    int64_t now = coll_gpu_nanoseconds();
    int64_t elapsed =
        (int64_t)coll_gpu_min(now - engine.patrolled_at, UINT64_C(10) * COLL_GPU_PATROL_NS);
    coll_gpu_operation_t *op = NULL;
    coll_gpu_group_t *group = NULL;

    if (elapsed < COLL_GPU_PATROL_NS || engine.stepping) {
        return;
    }
    engine.patrolled_at = now;
    engine.stepping = true;
    TAILQ_FOREACH(op, &engine.active, active)
    {
        coll_gpu_patrol(op->group, op, now, elapsed);
    }
    TAILQ_FOREACH(group, &engine.in_host_call, link)
    {
        coll_gpu_patrol(group, NULL, now, elapsed);
    }
    engine.stepping = false;
}

int coll_gpu_engine_progress(void)
{
    TAILQ_HEAD(, coll_gpu_operation) ended = TAILQ_HEAD_INITIALIZER(ended);
    coll_gpu_operation_t *next = NULL;
    int count = 0;

    if (!atomic_load_explicit(&engine.busy, memory_order_relaxed) || !try_lock()) {
        return 0;
    }
    if (++engine.polls % POLLS_PER_CLOCK == 0) {
        patrol();
    }
    for (coll_gpu_operation_t *op = TAILQ_FIRST(&engine.active); op != NULL; op = next) {
        next = TAILQ_NEXT(op, active);
        if (step(op)) {
            TAILQ_INSERT_TAIL(&ended, op, active);
        }
    }
    unlock();

    for (coll_gpu_operation_t *op = TAILQ_FIRST(&ended); op != NULL; op = next, count++) {
        next = TAILQ_NEXT(op, active);
        tell_owner(op);
    }
    return count;
}

coll_gpu_group_t *coll_gpu_group_create(coll_gpu_comm_t *comm, coll_gpu_members_t members,
                                        const coll_gpu_settings_t *settings)
{
    coll_gpu_group_t *group = malloc(sizeof *group);

    if (group != NULL) {
        *group = (coll_gpu_group_t){
            .comm = comm,
            .members = members,
            .settings = *settings,
            .setup = {.errands = {.comm = comm, .channel = COLL_GPU_NODE_CHANNEL},
                      .members = &group->members,
                      .settings = &group->settings,
                      .meeting = &group->meeting}};
        coll_gpu_meeting_init(&group->meeting, members.rank, members.size);
        TAILQ_INIT(&group->in_line);
        lock();
        LIST_INSERT_HEAD(&engine.groups, group, among_all);
        unlock();
    }
    return group;
}

void coll_gpu_group_destroy(coll_gpu_group_t *group)
{
    coll_gpu_operation_t *next = NULL;

    lock();
    /* Requests hold their communicator, so these were left unfinished at MPI_Finalize. */
    for (coll_gpu_operation_t *op = TAILQ_FIRST(&engine.active); op != NULL; op = next) {
        next = TAILQ_NEXT(op, active);
        if (op->group == group) {
            deactivate(op);
        }
    }
    LIST_REMOVE(group, among_all);
    coll_gpu_meeting_leave(&group->meeting);
    coll_gpu_network_destroy(group->network[0]);
    coll_gpu_network_destroy(group->network[1]);

    while (group->alarms != NULL) {
        coll_gpu_alarm_t *alarm = group->alarms;

        group->alarms = alarm->next;
        free(alarm);
    }
    unlock();
    free(group);
}

static void survey(const coll_gpu_group_t *group, coll_gpu_call_t *call, coll_gpu_memory_t *memory)
{
    call->members = &group->members;
    call->collective->describe(call);
    for (int i = 0; i < COLL_GPU_BUFFERS; i++) {
        coll_gpu_survey_buffer(call, i, &memory[i]);
    }
}

/* Returns whether the other ranks now know that this one goes to the stock component. */
static bool tell_of_pass(coll_gpu_group_t *group, const coll_gpu_call_t *call,
                         const coll_gpu_memory_t *memory)
{
    const coll_gpu_setup_t *setup = &group->setup;

    if (!setup->finished || setup->error != MPI_SUCCESS) {
        return false;
    }
    if (setup->refusal != COLL_GPU_NO_REASON) {
        return !coll_gpu_may_cross(group, call, memory); /* there is no meeting to tell */
    }
    return coll_gpu_find_obstacle(&group->settings, call, memory) != COLL_GPU_NO_REASON &&
           !coll_gpu_follows_root(group, call, memory) &&
           coll_gpu_lane_pass(&group->meeting.serial);
}

/*
 * Whether a blocking call on host buffers can go to the stock component as it is, with no operation
 * made. If so, the other ranks have been told.
 */
static bool pass_at_once(coll_gpu_group_t *group, const coll_gpu_call_t *call,
                         const coll_gpu_memory_t *memory)
{
    if (coll_gpu_any_on_device(memory) || coll_gpu_call_is_empty(call, memory) ||
        coll_gpu_group_error(group) != MPI_SUCCESS) {
        return false;
    }
    return !coll_gpu_needs_order(group, call) &&
           (!coll_gpu_call_meets(call) || tell_of_pass(group, call, memory));
}

/* Threads may call MPI_Reduce_local at once; it comes through a communicator of one rank. */
static bool is_solitary(const coll_gpu_group_t *group)
{
    return !group->members.inter && group->members.size == 1;
}

/* `call` is blocking and has host buffers. */
static int call_on_host(coll_gpu_group_t *group, const coll_gpu_call_t *call)
{
    if (is_solitary(group)) {
        return coll_gpu_services.stock(group->comm, call, NULL);
    }
    group->in_stock = true;
    int error = coll_gpu_services.stock(group->comm, call, NULL);
    group->in_stock = false;
    return error;
}

/* Called and returns with the lock held. */
static int run_passed(coll_gpu_group_t *group, const coll_gpu_call_t *call,
                      const coll_gpu_memory_t *memory)
{
    bool solitary = is_solitary(group);
    coll_gpu_ticket_t own;
    coll_gpu_ticket_t *ticket = solitary ? &own : &group->host_call;

    *ticket = (coll_gpu_ticket_t){
        .call = call, .number = coll_gpu_draw_number(group, call), .times = coll_gpu_start_times()};
    if (!solitary) {
        TAILQ_INSERT_TAIL(&engine.in_host_call, group, link);
        note_whether_busy();
    }
    unlock();
    int error = call_on_host(group, call);
    lock();
    if (!solitary) {
        TAILQ_REMOVE(&engine.in_host_call, group, link);
        note_whether_busy();
    }

    int alarm = group->alarms != NULL ? coll_gpu_heed_alarms(group, ticket) : MPI_SUCCESS;
    if (error == MPI_SUCCESS && alarm == MPI_SUCCESS) {
        coll_gpu_account(group, ticket, memory, &(coll_gpu_outcome_t){.path = COLL_GPU_PATH_HOST},
                         NULL);
    }
    return error != MPI_SUCCESS ? error : alarm;
}

/* Called and returns with the lock held. */
static void wait_until_idle(coll_gpu_operation_t *op)
{
    for (unsigned polls = 1; step(op), op->is_active; polls++) {
        if (op->run.awaits_caller) {
            unlock();
            int error = call_on_host(op->group, &op->staging.call);
            lock();
            op->run.stock_error = error;
            op->run.awaits_caller = false;
        } else if (polls % COLL_GPU_POLLS_PER_PROGRESS == 0 || op->run.network != NULL) {
            unlock();
            coll_gpu_let_others_run(polls);
            lock();
        } else {
            coll_gpu_relax();
        }
    }
}

static int run_operation(coll_gpu_group_t *group, const coll_gpu_call_t *call,
                         const coll_gpu_memory_t *memory)
{
    coll_gpu_operation_t *op = coll_gpu_operation_create(group, call, memory);

    if (op == NULL) {
        return coll_gpu_group_desert(group, MPI_ERR_NO_MEM);
    }
    activate(op);
    wait_until_idle(op);
    int error = op->run.error;
    coll_gpu_operation_recycle(op);
    return error;
}

int coll_gpu_run(coll_gpu_group_t *group, coll_gpu_call_t *call)
{
    coll_gpu_memory_t memory[COLL_GPU_BUFFERS];

    if (group->in_stock) {
        return coll_gpu_services.stock(group->comm, call, NULL);
    }
    survey(group, call, memory);

    if (coll_gpu_tracing) {
        coll_gpu_trace_begin(call, coll_gpu_call_bytes(memory));
    }
    lock();
    /* A user's op that runs within a step may call MPI_Reduce_local, which must not wait for it. */
    bool within_op = engine.stepping && call->collective->id == COLL_GPU_ID_reduce_local;
    int error = MPI_SUCCESS;
    if (within_op && coll_gpu_any_on_device(memory)) {
        coll_gpu_complain_of(group->comm, call,
                             "a user's op has passed device buffers within large_extra_topo. Set "
                             "coll_gpu_allreduce_algorithm to small_extra_topo.");
        error = MPI_ERR_UNSUPPORTED_OPERATION;
    } else if (within_op) {
        error = coll_gpu_services.stock(group->comm, call, NULL);
    } else if (pass_at_once(group, call, memory)) {
        error = run_passed(group, call, memory);
    } else {
        error = run_operation(group, call, memory);
    }
    unlock();
    if (coll_gpu_tracing) {
        coll_gpu_trace_end(call, 0);
    }
    return error;
}

/* Takes the steps that are possible without waiting for the GPU. */
static bool step_briefly(coll_gpu_operation_t *op)
{
    op->starting = true;
    bool ended = step(op);
    op->starting = false;
    return ended;
}

int coll_gpu_submit(coll_gpu_group_t *group, coll_gpu_call_t *call,
                    coll_gpu_operation_t **operation)
{
    coll_gpu_memory_t memory[COLL_GPU_BUFFERS];

    survey(group, call, memory);
    lock();
    /* In MPI_Comm_dup, Open MPI 4.1 ignores the error of a request, and tries again for ever. */
    int broken =
        group->setup.error != MPI_SUCCESS ? group->setup.error : coll_gpu_group_error(group);
    if (broken != MPI_SUCCESS && call->form == COLL_GPU_NONBLOCKING) {
        unlock();
        return broken;
    }
    *operation = coll_gpu_operation_create(group, call, memory);
    if (*operation != NULL && (*operation)->preparing) {
        activate(*operation);
        step_briefly(*operation);
    }
    int error = *operation != NULL ? MPI_SUCCESS : coll_gpu_group_desert(group, MPI_ERR_NO_MEM);
    unlock();
    return error;
}

int coll_gpu_forfeit(coll_gpu_group_t *group)
{
    lock();
    int error = coll_gpu_group_desert(group, MPI_ERR_NO_MEM);
    unlock();
    return error;
}

void coll_gpu_operation_start(coll_gpu_operation_t *op, coll_gpu_done_fn *done, void *owner)
{
    lock();
    op->done = done;
    op->owner = owner;
    op->started = true;
    op->range =
        coll_gpu_tracing ? coll_gpu_trace_begin(&op->call, coll_gpu_call_bytes(op->memory)) : 0;
    if (!op->is_active) { /* or else its init is, and begins the run when it ends */
        activate(op);
    }
    bool ended = step_briefly(op);
    unlock();
    if (ended) {
        tell_owner(op);
    }
}

void coll_gpu_operation_destroy(coll_gpu_operation_t *op)
{
    lock();
    wait_until_idle(op);
    coll_gpu_operation_recycle(op);
    unlock();
}

void coll_gpu_layout_retire(coll_gpu_layout_t *layout)
{
    if (layout->pattern.table != NULL) {
        lock();
        coll_gpu_table_evict(layout->pattern.table);
        unlock();
    }
    coll_gpu_layout_destroy(layout);
}
