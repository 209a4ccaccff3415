/*
 * The property test's calls in stream order. A case queues several on one communicator with no wait
 * between them, or captures them and replays the graph with other data.
 */
#include "queued.h"
#include "tests/mpi/random.h"

#include <inttypes.h>

enum {
    MOST_CALLS = 6,
    REPLAYS = 2
};

/* Such a result would overwrite input that peers have yet to get, and so the call is refused. */
static bool outgrows_first_block(const scenario_t *scenario)
{
    bool outgrows = false;
    for (int rank = 1; rank < scenario->ranks && scenario->collective == REDUCE_SCATTER; rank++) {
        outgrows |= scenario->in_place && model_share(scenario, rank) > model_share(scenario, 0);
    }
    return outgrows;
}

static bool can_be_enqueued(const scenario_t *scenario)
{
    return scenario->collective != BARRIER && scenario->collective != REDUCE_LOCAL &&
           !model_has_no_kernel(scenario) && !outgrows_first_block(scenario);
}

/* The first call decides the communicator, and an intercommunicator has no second. */
static scenario_t draw_call(uint64_t *random, const scenario_t *first)
{
    static const int world_ranks[MAX_RANKS] = {0, 1, 2, 3, 4, 5, 6, 7, 8};
    scenario_t scenario;
    do {
        scenario = first ? scenario_draw_after(random_next(random), first)
                         : scenario_draw(random_next(random), world_size());
    } while (!can_be_enqueued(&scenario) ||
             (!first && scenario.topology == INTRA && random_percent(random, 70)));

    scenario.form = BLOCKING;
    scenario.fallback = options.no_ipc ? FALLBACK_NO_IPC : FALLBACK_NONE;
    for (int i = 0; i < 2 * scenario.ranks; i++) {
        memory_t *memory = &scenario.placements[i / 2][i % 2].memory;
        *memory = memory_is_host(*memory) ? MEMORY_POOL : *memory;
    }
    const site_t site = site_of(scenario.ranks, world_ranks);
    scenario_locate(&scenario, &site);
    return scenario;
}

static void name_call(uint64_t number, int call, const char *step, const scenario_t *scenario)
{
    check_case("%s call %d of case %" PRIu64 ": %s\nreplay with --seed %" PRIu64 " --first %" PRIu64
               " --cases 1",
               step, call, number, scenario_describe(scenario), options.seed, number);
}

static void submit_all(uint64_t number, queued_t *calls, int count)
{
    for (int i = 0; i < count; i++) {
        name_call(number, i, "making", &calls[i].trial->scenario);
        queued_submit(&calls[i]);
    }
}

static void verify_all(uint64_t number, const queued_t *calls, int count)
{
    for (int i = 0; i < count; i++) {
        name_call(number, i, "verifying", &calls[i].trial->scenario);
        queued_verify(&calls[i]);
    }
}

/* The odd ranks begin only when the even ones have made all their calls. */
static void run_queued(uint64_t number, queued_t *calls, int count, stream_kind_t kind,
                       MPI_Comm parent)
{
    const bool late = world_rank() % 2;
    if (calls->enqueues && late) {
        CHECK_MPI(MPI_Barrier(parent));
    }
    queued_hold(calls, kind);
    submit_all(number, calls, count);
    if (calls->enqueues && !late) {
        CHECK_MPI(MPI_Barrier(parent));
    }
    queued_release(calls);
    verify_all(number, calls, count);
}

static void run_captured(uint64_t number, queued_t *calls, int count)
{
    capture_begin(calls->stream);
    submit_all(number, calls, count);
    CUgraphExec graph = capture_end(calls->stream);
    for (int replay = 0; replay < REPLAYS; replay++) {
        for (int i = 0; i < count && replay > 0; i++) {
            queued_load(&calls[i]);
        }
        CUstream stream = replay == 0 ? calls->stream : spinner_stream(STREAM_NON_BLOCKING);
        CHECK_CUDA(cuGraphLaunch(graph, stream));
        CHECK_CUDA(cuStreamSynchronize(stream));
        verify_all(number, calls, count);
    }
    CHECK_CUDA(cuGraphExecDestroy(graph));
}

typedef struct tally {
    int queued;
    int captured;
    int synchronous;
} tally_t;

static void run_case(uint64_t number, const MPI_Comm *parents, tally_t *tally)
{
    uint64_t random = random_at(options.seed, number);
    const scenario_t first = draw_call(&random, NULL);
    const stream_kind_t kind = random_below(&random, STREAM_KINDS);
    const int count = first.topology == INTER ? 1 : 1 + random_below(&random, MOST_CALLS);
    MPI_Comm parent = parents[first.ranks];
    if (parent == MPI_COMM_NULL) {
        return;
    }
    name_call(number, 0, "preparing", &first);
    MPI_Comm plain = scenario_communicator(&first, parent);
    MPI_Comm comm = comm_on(plain, spinner_stream(kind));
    CHECK_MPI(MPI_Comm_free(&plain));

    queued_t calls[MOST_CALLS] = {0};
    for (int i = 0; i < count; i++) {
        scenario_t scenario = i == 0 ? first : draw_call(&random, &first);
        if (!comm_enqueues(comm)) {
            scenario_avoid_stock_bugs(&scenario);
        }
        calls[i] = queued_create(&scenario, comm, world_rank(), spinner_stream(kind));
    }
    if (calls->enqueues && kind != STREAM_LEGACY && random_percent(&random, 60)) {
        run_captured(number, calls, count);
        tally->captured += count;
    } else {
        run_queued(number, calls, count, kind, parent);
        *(calls->enqueues ? &tally->queued : &tally->synchronous) += count;
    }
    for (int i = 0; i < count; i++) {
        queued_destroy(&calls[i]);
    }
    CHECK_MPI(MPI_Comm_free(&comm));
}

void test_property(void)
{
    MPI_Comm parents[MAX_RANKS + 1] = {0};
    tally_t tally = {0};
    for (int ranks = 1; ranks <= world_size(); ranks++) {
        CHECK_MPI(MPI_Comm_split(MPI_COMM_WORLD, world_rank() < ranks ? 0 : MPI_UNDEFINED, 0,
                                 &parents[ranks]));
    }
    for (uint64_t i = 0; i < options.cases; i++) {
        run_case(options.first + i, parents, &tally);
    }
    for (int ranks = world_rank() + 1; ranks <= world_size(); ranks++) {
        CHECK_MPI(MPI_Comm_free(&parents[ranks]));
    }
    say("%d calls were queued, %d captured and %d synchronous", tally.queued, tally.captured,
        tally.synchronous);
}
