/*
 * Runs a scenario's calls through the engine's runner. This stands in for engine.c, whose waits are
 * loops and so cannot be cut into steps. As there, a call takes steps until it must wait; the
 * checker then chooses whether it goes on, or another call does, or the next begins.
 */
#include "coll_gpu/engine/run.h"
#include "rank.h"

int self;
pending_t *current;

static const coll_gpu_collective_t *const collectives[] = {[BCAST] = &coll_gpu_bcast,
                                                           [ALLREDUCE] = &coll_gpu_allreduce,
                                                           [REDUCE] = &coll_gpu_reduce,
                                                           [SPREAD] = &coll_gpu_neighbor_allgather};

static coll_gpu_comm_t comms[COMMUNICATORS];
static pending_t pendings[2]; /* calls take the two in turn, as they do the buffers */
static int next_call;
static uint64_t freed;

static coll_gpu_team_t *team_of(const call_t *call)
{
    return call->action == SPREAD ? &comms[call->comm].neighborhood : &comms[call->comm].team;
}

/* At the first call that needs it, as the glue does. */
static void need_neighborhood(const call_t *call)
{
    static int receivers[] = {HUB, HUB + 1, HUB + 2};
    static coll_gpu_neighbors_t neighbors = {.count[COLL_GPU_RECV] = 1,
                                             .rank = {receivers, receivers}};
    coll_gpu_team_t *whole = &comms[call->comm].team;

    if (whole->neighborhood == NULL) {
        neighbors.count[COLL_GPU_SEND] = self == HUB ? scenario->ranks - HUB : 0;
        coll_gpu_team_init_neighborhood(team_of(call), whole, &neighbors);
    }
}

static void create(const call_t *call)
{
    coll_gpu_settings_t settings;

    memset(&settings, 0, sizeof settings);
    settings.bank_bytes = settings.host_bank_bytes = BANK_UNITS * UNIT;
    settings.slots = 1;
    settings.ipc = settings.wait_default_stream = true;
    settings.timeout_ns = is_among(scenario->other_settings);
    for (action_t action = BCAST; action <= SPREAD; action++) {
        const coll_gpu_collective_t *collective = collectives[action];

        settings.small_max[collective->id] = UNIT;
        coll_gpu_parse_bins(action == BCAST && scenario->pairwise ? "unknown" : "auto",
                            (coll_gpu_choices_t){.algorithms = collective->algorithms},
                            settings.algorithm[collective->id]);
    }
    coll_gpu_team_init(team_of(call), &comms[call->comm],
                       (coll_gpu_members_t){self, scenario->ranks, .peers = scenario->ranks},
                       &settings);
}

/* The last of these opt-outs leaves the same in shared memory as all of them would. */
static void skip(const call_t *call)
{
    int index = call->form == COLL_GPU_BLOCKING ? COLL_GPU_SERIAL : COLL_GPU_CONCURRENT;
    coll_gpu_ring_t *ring = &team_of(call)->segment.ring[index];

    ring->next = ring->announced = call->number - 1;
    coll_gpu_ring_opt_out(ring);
}

/* A rank that does not abort the team waits until it sees that one has. */
static bool abort_team(const call_t *call)
{
    coll_gpu_team_t *team = team_of(call);

    if (is_among(call->failing)) {
        coll_gpu_team_abort(team, MPI_ERR_OTHER + self);
    }
    int error = coll_gpu_abort_error(&team->segment.abort);
    shared->result[self][current->index].error = error;
    return error != MPI_SUCCESS;
}

static void end(int error, coll_gpu_outcome_t outcome)
{
    const call_t *call = current->call;
    bool on_host = outcome.path == COLL_GPU_PATH_HOST || outcome.path == COLL_GPU_PATH_STAGED;
    result_t *result = &shared->result[self][current->index];

    payload_take_back(current->index, self, error == MPI_SUCCESS);
    for (int rank = 0; call->evicting != 0 && rank < scenario->ranks; rank++) {
        require(!shared->owes_eviction[rank], "a call ends before its mappings are closed");
    }
    require(culprit(call) == 0 || shared->has_cause[current->index], "a call ends for no cause");
    result->error = error;
    if (error == MPI_SUCCESS) {
        result->path = on_host ? COLL_GPU_PATH_STAGED : outcome.path;
        /* A rank that opts out has its own reason, which the others may not learn. */
        result->reason =
            call->on_host != 0 || scenario->no_segment != 0 ? COLL_GPU_NO_REASON : outcome.reason;
    }
}

static void describe(coll_gpu_call_t *call, coll_gpu_memory_t *memory)
{
    const call_t *script = current->call;

    *call = (coll_gpu_call_t){.collective = collectives[script->action],
                              .members = &team_of(script)->members,
                              .form = script->form};
    if (script->action == ALLREDUCE || script->action == REDUCE) {
        call->op = (MPI_Op)comms; /* nothing looks behind it */
        call->arithmetic = (coll_gpu_arithmetic_t){COLL_GPU_FLOAT, COLL_GPU_SUM};
    }
    for (int i = 0; i < COLL_GPU_BUFFERS; i++) {
        call->buffer[i].base = (char *)(uintptr_t)address_of(current->index, self, i);
        call->buffer[i].count = (1 + script->more_units) * UNIT / sizeof(float);
    }
    call->collective->describe(call);
    for (int i = 0; i < COLL_GPU_BUFFERS; i++) {
        coll_gpu_query_buffer(call, i, &memory[i]);
    }
}

/* Returns true if it has ended, with no task. */
static bool begin_collective(void)
{
    const call_t *script = current->call;
    coll_gpu_team_t *team = team_of(script);
    coll_gpu_memory_t memory[COLL_GPU_BUFFERS];
    coll_gpu_call_t call;

    payload_lend(current->index, self);
    if (is_among(script->busy)) {
        fill_on_default_stream();
    } else {
        payload_fill(current->index, self);
    }
    if (is_among(script->on_host & culprit(script))) {
        shared->has_cause[current->index] = true;
    }
    fake_context.executed_last = team->executed_last = is_among(script->leaders);
    team->additions = is_among(script->renewing);
    team->staggered = is_among(script->eager);
    describe(&call, memory);
    if (call.form == COLL_GPU_BLOCKING && coll_gpu_select_opt_out(&(coll_gpu_pending_t){
                                              .team = team, .call = &call, .memory = memory})) {
        end(coll_gpu_services.stock(team->comm, &call, NULL),
            (coll_gpu_outcome_t){.path = COLL_GPU_PATH_HOST});
        return true;
    }
    coll_gpu_request_t *request = current->request = coll_gpu_request_create(team, &call, memory);
    request->started = true;
    request->task.starting = call.form != COLL_GPU_BLOCKING;
    request->task.alone = pendings[(current->index + 1) % 2].request == NULL;
    coll_gpu_run_begin(request);
    return false;
}

static bool all_have_freed(void)
{
    bool all = true;

    for (int rank = 0; all && rank < scenario->ranks; rank++) {
        all = acquire(&shared->freed[rank]) >= freed;
    }
    return all;
}

/* Returns true if it has ended. */
static bool begin_call(const call_t *call)
{
    switch (call->action) {
    case CREATE:
        create(call);
        return true;
    case FREE:
        coll_gpu_team_release(team_of(call));
        release(&shared->freed[self], ++freed);
        return false;
    case SKIP:
        skip(call);
        return true;
    case ABORT:
        return abort_team(call);
    case SPREAD:
        if (self == ISOLATED) {
            return true;
        }
        need_neighborhood(call);
        return begin_collective();
    default:
        return begin_collective();
    }
}

/* What holds between any two steps. */
static void check_slot(const pending_t *pending)
{
    const coll_gpu_slot_t *slot = pending->request != NULL ? &pending->request->task.slot : NULL;

    if (slot == NULL || !slot->taken || slot->header == NULL) {
        return;
    }
    uint64_t full = coll_gpu_slot_sequence(slot, 0) | (uint64_t)slot->holders_needed;
    require(pending->bank == NULL || pending->bank->holder == slot ||
                peek(&slot->header->holders) != full,
            "the count of holders is full, and a rank does not hold");
    for (int rank = 0; rank < slot->present; rank++) {
        bool absent = pending->call->action == SPREAD && rank == ISOLATED;

        require(peek(&coll_gpu_slot_descriptor(slot, rank)->posted) ==
                    (absent ? 0 : coll_gpu_slot_sequence(slot, 0)),
                "a descriptor is another call's");
    }
}

/* Returns true if it has ended, and clears `current` if it must wait. */
static bool continue_call(void)
{
    coll_gpu_request_t *request = current->request;

    if (request == NULL) {
        bool over = current->call->action == FREE ? all_have_freed() : abort_team(current->call);

        current = over ? current : NULL;
        return over;
    }
    coll_gpu_task_t *task = &request->task;
    if (request->phase == COLL_GPU_IDLE) {
        end(task->error, task->outcome);
        coll_gpu_request_recycle(request);
        return true;
    }
    if (task->stock.awaits_caller) {
        task->stock.error = coll_gpu_services.stock(task->team->comm, &task->host_copy.call, NULL);
        task->stock.awaits_caller = false;
    }
    if (!coll_gpu_run_step(request)) {
        task->starting = false;
        current = request->phase == COLL_GPU_IDLE ? current : NULL;
    }
    return false;
}

static bool may_begin(void)
{
    const call_t *call = &scenario->calls[next_call];

    return call->action != END && (!shared->in_prelude || call->prelude != NOT_IN_PRELUDE) &&
           pendings[next_call % 2].call == NULL &&
           (is_among(call->overlaps) || pendings[(next_call + 1) % 2].call == NULL);
}

static pending_t *choose_call(void)
{
    pending_t *able[2];
    int count = 0;

    for (int i = 0; i < 2; i++) {
        const call_t *call = pendings[i].call;

        if (call != NULL ? !shared->in_prelude || call->prelude == IN_PRELUDE
                         : i == next_call % 2 && may_begin()) {
            able[count++] = &pendings[i];
        }
    }
    return count > 0 ? able[choose(count)] : NULL;
}

static bool step(void)
{
    check_slot(&pendings[0]);
    check_slot(&pendings[1]);
    if (current == NULL && (current = choose_call()) == NULL) {
        return false;
    }
    bool begins = current->call == NULL;
    if (begins) {
        current->index = next_call++;
        current->call = &scenario->calls[current->index];
    }
    if (begins ? begin_call(current->call) : continue_call()) {
        memset(current, 0, sizeof *current);
        current = NULL;
    }
    return true;
}

static void begin(int rank)
{
    self = rank;
    coll_gpu_services = fake_services;
    coll_gpu_cuda.present = true;
    fake_context.under_mps = scenario->mps;
    fake_context.multiprocessors = scenario->channels ? MOST_RANKS : 0;
    fake_context.gpu = (uint64_t)scenario->gpu[rank];
    coll_gpu_directory_make_card(&shared->card[rank]);
}

static const coll_gpu_slot_t *slot(void)
{
    return current != NULL && current->request != NULL ? &current->request->task.slot : NULL;
}

__attribute__((visibility("default"))) rank_module_t rank_module = {begin, step, slot};
