/*
 * The engine's entry points, its lock, and the list of calls that progress advances and watches.
 *
 * The lock is recursive, because a step that calls the MPI library may drive its progress, and that
 * may start a collective. Such a call only joins the list: one frame at a time takes steps.
 */
#include "coll_gpu/engine/engine.h"

#include "coll_gpu/device/table.h"
#include "coll_gpu/engine/run.h"
#include "coll_gpu/memory/reaper.h"

#include <pthread.h>
#include <sched.h>

#define POLLS_PER_CLOCK 32
/* A look at shared memory is much quicker than a round of the MPI library's progress. */
#define POLLS_PER_PROGRESS 16
/* Ranks may outnumber cores unknown to the MPI library. No short call polls this often. */
#define POLLS_PER_YIELD 1024

static struct {
    pthread_mutex_t lock;
    bool stepping;
    TAILQ_HEAD(, coll_gpu_pending) pending;
    LIST_HEAD(, coll_gpu_team) teams;
    /* These two are hints to threads that lack the lock, and order nothing. */
    atomic_uint requests; /* of the pending calls */
    atomic_uint polls;
    int64_t watched_at;
} engine = {.lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP,
            .pending = TAILQ_HEAD_INITIALIZER(engine.pending)};

void coll_gpu_engine_lock(void)
{
    pthread_mutex_lock(&engine.lock);
}

void coll_gpu_engine_unlock(void)
{
    pthread_mutex_unlock(&engine.lock);
}

bool coll_gpu_engine_is_stepping(void)
{
    return engine.stepping;
}

void coll_gpu_engine_start(const coll_gpu_services_t *services, const coll_gpu_settings_t *settings)
{
    coll_gpu_services = *services;
    coll_gpu_trace_start();
    if (settings != NULL) {
        coll_gpu_buffers_preload(settings);
    }
}

void coll_gpu_engine_report(void)
{
    coll_gpu_engine_lock();
    coll_gpu_report_flush();
    coll_gpu_engine_unlock();
}

void coll_gpu_engine_stop(void)
{
    coll_gpu_team_t *team = NULL;

    coll_gpu_ordering_close_all();
    /* A request that was never freed keeps its communicator. Peers must not take us for dead. */
    LIST_FOREACH(team, &engine.teams, among_all)
    {
        coll_gpu_abort_quit(&team->segment.abort);
    }
    coll_gpu_request_free_spares();
    coll_gpu_ipc_close_all();
    coll_gpu_pool_free_all();
    coll_gpu_table_free_all();
    coll_gpu_heap_free_all();
    coll_gpu_context_release_all();
}

/* An init maps nothing, and may stay pending for as long as its rank computes. */
static void hold_reaper(coll_gpu_request_t *request, bool runs)
{
    bool holds = runs && coll_gpu_any_on_device(request->task.memory);

    if (holds != request->holds_reaper) {
        request->holds_reaper = holds;
        (holds ? coll_gpu_reaper_call_begins : coll_gpu_reaper_call_ends)();
    }
}

static void activate(coll_gpu_request_t *request)
{
    request->task.alone = engine.requests++ == 0;
    coll_gpu_run_begin(request);
    TAILQ_INSERT_TAIL(&engine.pending, &request->task.pending, link);
    hold_reaper(request, !request->initializing);
}

static void deactivate(coll_gpu_request_t *request)
{
    TAILQ_REMOVE(&engine.pending, &request->task.pending, link);
    engine.requests--;
    request->phase = COLL_GPU_IDLE;
    hold_reaper(request, false);
}

/* Takes steps until one has had to wait so many times. A step may give the task another context. */
static void advance(coll_gpu_request_t *request, int polls)
{
    coll_gpu_task_t *task = &request->task;
    const coll_gpu_context_t *context = task->work.context;
    coll_gpu_scope_t scope = coll_gpu_context_use(context);

    for (bool more = true;
         more || (--polls > 0 && !task->stock.awaits_caller && request->phase != COLL_GPU_IDLE);) {
        if (!more) {
            coll_gpu_relax();
        }
        more = coll_gpu_run_step(request);
        if (task->work.context != context) {
            coll_gpu_context_leave(scope);
            scope = coll_gpu_context_use(context = task->work.context);
        }
    }
    /* The default stream counts as it is at the start. A fault stays, for a later step to find. */
    if (request->phase != COLL_GPU_IDLE && task->starting && request->started &&
        coll_gpu_any_on_device(task->memory)) {
        coll_gpu_work_poll_default_stream(&task->work);
    }
    coll_gpu_context_leave(scope);
}

/*
 * Returns true if a started run has just ended, whose owner must be told once the lock is free.
 * With no polls this is a nonblocking start, in which no step may wait for the GPU.
 */
static bool step(coll_gpu_request_t *request, int polls)
{
    if (engine.stepping || request->phase == COLL_GPU_IDLE) {
        return false;
    }
    engine.stepping = true;
    request->task.starting = polls == 0;
    advance(request, polls);
    engine.stepping = false;
    if (request->phase != COLL_GPU_IDLE) {
        return false;
    }
    deactivate(request);

    bool started = request->started;
    request->started = false;
    return started;
}

static void tell_owner(const coll_gpu_request_t *request)
{
    coll_gpu_trace_end(&request->task.call, request->range);
    request->done(request->owner, request->task.error);
}

/* Threads may call MPI_Reduce_local at once; it comes through a communicator of one rank. */
static bool is_solitary(const coll_gpu_team_t *team)
{
    return !team->members.inter && team->members.size == 1;
}

/* Time that the process spends outside MPI hardly counts as waiting. */
static void run_watchdog(void)
{
    int64_t now = coll_gpu_nanoseconds();
    int64_t elapsed =
        (int64_t)coll_gpu_min(now - engine.watched_at, UINT64_C(10) * COLL_GPU_WATCHDOG_NS);
    coll_gpu_pending_t *pending = NULL;

    if (elapsed < COLL_GPU_WATCHDOG_NS || engine.stepping) {
        return;
    }
    engine.watched_at = now;
    engine.stepping = true;
    TAILQ_FOREACH(pending, &engine.pending, link)
    {
        if (pending->request != NULL || !is_solitary(pending->team)) {
            coll_gpu_watchdog_check(pending, now, elapsed);
        }
    }
    engine.stepping = false;
}

int coll_gpu_engine_progress(void)
{
    TAILQ_HEAD(, coll_gpu_pending) ended = TAILQ_HEAD_INITIALIZER(ended);
    unsigned polls = atomic_load_explicit(&engine.polls, memory_order_relaxed) + 1;
    bool watches = polls % POLLS_PER_CLOCK == 0;
    int count = 0;

    /* Every wait of the MPI library comes here, and most have nothing of ours to advance. */
    atomic_store_explicit(&engine.polls, polls, memory_order_relaxed);
    if ((!watches && engine.requests == 0) || pthread_mutex_trylock(&engine.lock) != 0) {
        return 0;
    }
    if (watches && !TAILQ_EMPTY(&engine.pending)) {
        run_watchdog();
    }
    for (coll_gpu_pending_t *call = TAILQ_FIRST(&engine.pending), *next; call != NULL;
         call = next) {
        next = TAILQ_NEXT(call, link);
        /* One whose caller is in the stock component can only go on when that returns. */
        if (call->request != NULL && !call->request->task.stock.awaits_caller &&
            step(call->request, 1)) {
            TAILQ_INSERT_TAIL(&ended, call, link);
        }
    }
    coll_gpu_engine_unlock();

    for (coll_gpu_pending_t *call = TAILQ_FIRST(&ended), *next; call != NULL;
         call = next, count++) {
        next = TAILQ_NEXT(call, link);
        tell_owner(call->request);
    }
    return count;
}

coll_gpu_team_t *coll_gpu_team_create(coll_gpu_comm_t *comm, coll_gpu_members_t members,
                                      const coll_gpu_settings_t *settings)
{
    coll_gpu_team_t *team = malloc(sizeof *team);

    if (team != NULL) {
        coll_gpu_engine_lock();
        coll_gpu_team_init(team, comm, members, settings);
        LIST_INSERT_HEAD(&engine.teams, team, among_all);
        coll_gpu_engine_unlock();
    }
    return team;
}

coll_gpu_team_t *coll_gpu_team_create_neighborhood(coll_gpu_team_t *whole,
                                                   const coll_gpu_neighbors_t *neighbors)
{
    coll_gpu_team_t *team = malloc(sizeof *team);

    if (team != NULL) {
        coll_gpu_engine_lock();
        coll_gpu_team_init_neighborhood(team, whole, neighbors);
        LIST_INSERT_HEAD(&engine.teams, team, among_all);
        coll_gpu_engine_unlock();
    }
    return team;
}

void coll_gpu_team_destroy(coll_gpu_team_t *team)
{
    coll_gpu_engine_lock();
    /* Requests hold their communicator, so these were left unfinished at MPI_Finalize. */
    for (coll_gpu_pending_t *call = TAILQ_FIRST(&engine.pending), *next; call != NULL;
         call = next) {
        next = TAILQ_NEXT(call, link);
        if (call->team == team && call->request != NULL) {
            deactivate(call->request);
        }
    }
    if (team->ordering != NULL) {
        coll_gpu_monitor_explain(&team->ordering->monitor, team->comm);
    }
    LIST_REMOVE(team, among_all);
    coll_gpu_team_release(team);
    coll_gpu_engine_unlock();
    free(team);
}

bool coll_gpu_team_all_have_component(coll_gpu_team_t *team)
{
    coll_gpu_engine_lock();
    bool all = coll_gpu_bootstrap_all_have_component(team);
    coll_gpu_engine_unlock();
    return all;
}

static void query_buffers(const coll_gpu_team_t *team, coll_gpu_call_t *call,
                          coll_gpu_memory_t *memory)
{
    call->members = &team->members;
    call->collective->describe(call);
    for (int i = 0; i < COLL_GPU_BUFFERS; i++) {
        coll_gpu_query_buffer(call, i, &memory[i]);
    }
}

/* `call` is blocking and has host buffers. */
static int call_on_host(coll_gpu_team_t *team, const coll_gpu_call_t *call)
{
    if (is_solitary(team)) {
        return coll_gpu_services.stock(team->comm, call, NULL);
    }
    team->in_stock = true;
    int error = coll_gpu_services.stock(team->comm, call, NULL);
    team->in_stock = false;
    return error;
}

/* Called and returns with the lock held. */
static int run_without_task(coll_gpu_pending_t *pending)
{
    pending->number = coll_gpu_team_draw_number(pending->team, pending->call);
    pending->times = coll_gpu_start_times();
    TAILQ_INSERT_TAIL(&engine.pending, pending, link);
    coll_gpu_engine_unlock();
    int error = call_on_host(pending->team, pending->call);
    coll_gpu_engine_lock();
    TAILQ_REMOVE(&engine.pending, pending, link);

    error = coll_gpu_check_poison(pending, error);
    if (error == MPI_SUCCESS) {
        coll_gpu_run_count(pending, (coll_gpu_outcome_t){.path = COLL_GPU_PATH_HOST});
    }
    return error;
}

/* Called and returns with the lock held. Messages need the library's progress at every poll. */
static void wait_until_idle(coll_gpu_request_t *request)
{
    coll_gpu_task_t *task = &request->task;
    int polls = task->team->bootstrap.reason == COLL_GPU_SEVERAL_NODES ? 1 : POLLS_PER_PROGRESS;

    for (unsigned polled = 0; step(request, polls), request->phase != COLL_GPU_IDLE;) {
        bool calls_stock = task->stock.awaits_caller;
        int error = MPI_SUCCESS;
        coll_gpu_engine_unlock();
        if (calls_stock) {
            error = call_on_host(task->team, &task->host_copy.call);
        } else {
            coll_gpu_services.progress();
        }
        if ((polled += (unsigned)polls) % POLLS_PER_YIELD == 0) {
            sched_yield();
        }
        coll_gpu_engine_lock();
        if (calls_stock) {
            task->stock.error = error;
            task->stock.awaits_caller = false;
        }
    }
}

int coll_gpu_engine_complete(coll_gpu_request_t *request)
{
    activate(request);
    wait_until_idle(request);

    int error = request->task.error;
    coll_gpu_request_recycle(request);
    return error;
}

int coll_gpu_run(coll_gpu_team_t *team, coll_gpu_call_t *call)
{
    coll_gpu_memory_t memory[COLL_GPU_BUFFERS];
    coll_gpu_pending_t pending = {.team = team, .call = call, .memory = memory};
    coll_gpu_request_t *request = NULL;

    if (team->in_stock) {
        return coll_gpu_services.stock(team->comm, call, NULL);
    }
    query_buffers(team, call, memory);

    coll_gpu_trace_begin(call, coll_gpu_call_bytes(memory));
    coll_gpu_engine_lock();
    /* A user's op that runs within a step may call MPI_Reduce_local, which must not wait for it. */
    bool within_op = engine.stepping && call->collective->id == COLL_GPU_ID_reduce_local;
    int error = MPI_SUCCESS;
    if (within_op && coll_gpu_any_on_device(memory)) {
        coll_gpu_log_call_error(team->comm, call,
                                "a user's op has passed device buffers within large_extra_topo. "
                                "Set coll_gpu_allreduce_algorithm to small_extra_topo.");
        error = MPI_ERR_UNSUPPORTED_OPERATION;
    } else if (within_op) {
        error = coll_gpu_services.stock(team->comm, call, NULL);
    } else if (coll_gpu_select_opt_out(&pending)) {
        error = run_without_task(&pending);
    } else if ((request = coll_gpu_request_create(team, call, memory)) == NULL) {
        error = coll_gpu_team_abandon_call(team, MPI_ERR_NO_MEM);
    } else {
        error = coll_gpu_engine_complete(request);
    }
    coll_gpu_engine_unlock();
    coll_gpu_trace_end(call, 0);
    return error;
}

int coll_gpu_submit(coll_gpu_team_t *team, coll_gpu_call_t *call, coll_gpu_request_t **request)
{
    coll_gpu_memory_t memory[COLL_GPU_BUFFERS];

    query_buffers(team, call, memory);
    coll_gpu_engine_lock();
    /* In MPI_Comm_dup, Open MPI 4.1 ignores the error of a request, and tries again for ever. */
    int error = call->form == COLL_GPU_NONBLOCKING ? coll_gpu_team_error(team) : MPI_SUCCESS;
    *request = error == MPI_SUCCESS ? coll_gpu_request_create(team, call, memory) : NULL;
    if (*request != NULL && (*request)->initializing) {
        activate(*request);
        step(*request, 0);
    } else if (*request == NULL && error == MPI_SUCCESS) {
        error = coll_gpu_team_abandon_call(team, MPI_ERR_NO_MEM);
    }
    coll_gpu_engine_unlock();
    return error;
}

int coll_gpu_forfeit(coll_gpu_team_t *team)
{
    coll_gpu_engine_lock();
    int error = coll_gpu_team_abandon_call(team, MPI_ERR_NO_MEM);
    coll_gpu_engine_unlock();
    return error;
}

void coll_gpu_request_start(coll_gpu_request_t *request, coll_gpu_done_fn *done, void *owner)
{
    coll_gpu_engine_lock();
    request->done = done;
    request->owner = owner;
    request->started = true;
    request->range =
        coll_gpu_trace_begin(&request->task.call, coll_gpu_call_bytes(request->task.memory));
    if (request->phase == COLL_GPU_IDLE) { /* or else its init begins the run when it ends */
        activate(request);
    }
    hold_reaper(request, true);
    bool ended = step(request, 0);
    coll_gpu_engine_unlock();
    if (ended) {
        tell_owner(request);
    }
}

void coll_gpu_request_destroy(coll_gpu_request_t *request)
{
    coll_gpu_engine_lock();
    wait_until_idle(request);
    coll_gpu_request_recycle(request);
    coll_gpu_engine_unlock();
}

void coll_gpu_layout_retire(coll_gpu_layout_t *layout)
{
    if (layout->pattern.table == NULL) {
        coll_gpu_layout_destroy(layout);
        return;
    }
    coll_gpu_engine_lock();
    coll_gpu_table_retire(layout);
    coll_gpu_engine_unlock();
}
