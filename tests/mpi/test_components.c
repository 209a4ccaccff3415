/*
 * Neighborhood calls concern only a connected component of the topology. The other ranks may be
 * anywhere, and take any path. For five ranks; neighbors.sh looks for the messages.
 */
#include "directed.h"
#include "flags.h"
#include "neighbors.h"
#include "segments.h"

enum {
    RANKS = 5,
    ISOLATED = 4
};

/* A component is no run of ranks, so a rank's place in it is not its number. */
static const char two_pairs[] = "02 20 13 31";

static bool in_pair(int pair)
{
    return world_rank() != ISOLATED && world_rank() % 2 == pair;
}

/* Each has its own data, so two that cross give wrong results. */
static scenario_t on_graph(const char *edges, collective_t collective, form_t form, memory_t memory)
{
    static uint64_t serial;
    scenario_t scenario = scenario_plain(collective, form, SMALL_COUNT, memory);
    CHECK(world_size() == RANKS);
    scenario.seed += ++serial;
    scenario.full_blocks = true;
    neighbors_connect(&scenario, DIST_GRAPH, edges);
    return scenario;
}

/* On return no rank needs another to finish making it. */
static MPI_Comm create_graph(const char *edges)
{
    const scenario_t shape = on_graph(edges, ALLTOALL, BLOCKING, MEMORY_DEVICE);
    MPI_Comm comm = scenario_communicator(&shape, MPI_COMM_WORLD);
    CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
    return comm;
}

static path_t run(const scenario_t *scenario, MPI_Comm comm)
{
    check_case("%s", scenario_describe(scenario));
    return trial_run(scenario, comm, world_rank());
}

/* Shows that all ranks are still in step, and frees the communicator. */
static void rejoin(MPI_Comm comm)
{
    for (form_t form = 0; form < FORMS; form++) {
        const scenario_t sum = scenario_plain(ALLREDUCE, form, SMALL_COUNT, MEMORY_DEVICE);
        CHECK(run(&sum, comm) == PATH_ZERO_COPY);
    }
    CHECK_MPI(MPI_Comm_free(&comm));
}

static void await_ranks(const atomic_int *flags, rank_set_t ranks)
{
    for (int rank = 0; rank < RANKS; rank++) {
        flag_await(&flags[rank], (ranks & RANK_SET(rank)) != 0);
    }
}

/* One pair makes more calls than there are slots before the other has made any. */
void test_component_runs_ahead(void)
{
    for (int first = 0; first < 2; first++) {
        atomic_int *through = flags_create();
        MPI_Comm comm = create_graph(two_pairs);
        await_ranks(through, in_pair(first) ? 0 : RANK_SET(first) | RANK_SET(first + 2));
        for (int call = 0; call < 45; call++) {
            const scenario_t scenario =
                on_graph(two_pairs, ALLGATHER + call % 5, call % FORMS, MEMORY_DEVICE);
            CHECK((run(&scenario, comm) == PATH_ZERO_COPY) == (world_rank() != ISOLATED));
        }
        atomic_store(&through[world_rank()], 1);
        rejoin(comm);
        flags_destroy(through);
    }
}

/* The bindings drop a blocking allgather or alltoall of no bytes. */
void test_isolated_rank(void)
{
    for (int calls = 0; calls <= 1; calls++) {
        MPI_Comm comm = create_graph(two_pairs);
        for (collective_t collective = ALLGATHER; collective <= ALLTOALLW; collective++) {
            scenario_t scenario = on_graph(two_pairs, collective, BLOCKING, MEMORY_DEVICE);
            if (world_rank() != ISOLATED) {
                CHECK(run(&scenario, comm) == PATH_ZERO_COPY);
            } else if (calls) {
                scenario.count = 0;
                CHECK(run(&scenario, comm) == PATH_UNCOUNTED || collective_is_uneven(collective));
            }
        }
        rejoin(comm);
    }
}

/* The pairs take turns at having nothing to exchange. */
void test_empty_component(void)
{
    for (form_t form = 0; form < FORMS; form++) {
        MPI_Comm comm = create_graph(two_pairs);
        for (int call = 0; call < 10; call++) {
            scenario_t scenario = on_graph(two_pairs, ALLGATHER + call / 2, form, MEMORY_DEVICE);
            const bool has_data = in_pair(call % 2);
            scenario.count = has_data ? SMALL_COUNT : 0;
            CHECK(run(&scenario, comm) == PATH_ZERO_COPY || !has_data);
        }
        rejoin(comm);
    }
}

/* Starts the trials in their order, but for persistent ones, and ends them in the rank's own. */
static void overlap(trial_t **trials, int count)
{
    const int rank = world_rank();
    for (int i = 0; i < count; i++) {
        trial_load(trials[i]);
    }
    for (int i = 0; i < count; i++) {
        if (trials[i]->scenario.form != PERSISTENT) {
            trial_start(trials[i]);
        }
        if (trials[(i + rank) % count]->scenario.form == PERSISTENT) {
            trial_start(trials[(i + rank) % count]);
        }
    }
    for (int i = 0; i < count; i++) {
        trial_t *trial = trials[(rank + (rank % 2 ? count - i : i)) % count];
        trial_wait(trial);
        trial_verify(trial);
    }
}

/*
 * The scenarios are in flight at once, in two rounds. So many of this rank's calls must take the
 * path in each round.
 */
static void run_together(const scenario_t *scenarios, int count, MPI_Comm comm, path_t path,
                         int calls)
{
    trial_t *trials[8];
    CHECK(count <= LENGTH(trials));
    check_case("%d calls in flight, the first a %s", count, scenario_describe(scenarios));
    for (int i = 0; i < count; i++) {
        trials[i] = trial_create(&scenarios[i], comm, world_rank());
    }
    for (int round = 0; round < 2; round++) {
        const path_counts_t before = paths_read();
        overlap(trials, count);
        paths_expect(&before, path, calls);
    }
    for (int i = 0; i < count; i++) {
        trial_destroy(trials[i]);
    }
}

/*
 * coll/libnbc takes a communicator's next tag for each call. Only one pair's neighborhood calls
 * need it, but the host calls that follow must have the same tag on all ranks.
 */
void test_components_differ_in_memory(void)
{
    for (form_t form = NONBLOCKING; form <= PERSISTENT; form++) {
        MPI_Comm comm = create_graph(two_pairs);
        for (int on_device = 0; on_device < 2; on_device++) {
            const memory_t memory = in_pair(on_device) ? MEMORY_DEVICE : MEMORY_PAGEABLE;
            const scenario_t calls[] = {
                on_graph(two_pairs, ALLTOALL, form, memory),
                scenario_plain(ALLREDUCE, NONBLOCKING, SMALL_COUNT, MEMORY_PAGEABLE),
                on_graph(two_pairs, ALLGATHERV, form, memory),
                scenario_plain(ALLTOALL, form, SMALL_COUNT, MEMORY_PAGEABLE),
                scenario_plain(BCAST, NONBLOCKING, LARGE_COUNT, MEMORY_PAGEABLE)};
            run_together(calls, LENGTH(calls), comm, PATH_ZERO_COPY, in_pair(on_device) ? 2 : 0);
        }
        rejoin(comm);
    }
}

void test_neighbors_in_flight(void)
{
    static const char *const graphs[] = {two_pairs, "01 12 23 34 40 10 22 01"};
    for (int i = 0; i < 2 * LENGTH(graphs); i++) {
        const char *edges = graphs[i / 2];
        const memory_t memory = i % 2 ? MEMORY_POOL : MEMORY_DEVICE;
        MPI_Comm comm = create_graph(edges);
        scenario_t calls[7];
        for (int call = 0; call < LENGTH(calls); call++) {
            calls[call] = on_graph(edges, ALLGATHER + call % 5, NONBLOCKING + call % 2, memory);
            calls[call].count = call % 3 ? SMALL_COUNT : LARGE_COUNT;
        }
        calls[2] = scenario_plain(ALLREDUCE, NONBLOCKING, SMALL_COUNT, memory);
        run_together(calls, LENGTH(calls), comm, i % 2 ? PATH_BANKED : PATH_ZERO_COPY,
                     edges == two_pairs && world_rank() == ISOLATED ? 1 : LENGTH(calls));
        rejoin(comm);
    }
}

/*
 * The last rank of a line stays outside MPI until all but its neighbor are through. This must be
 * the job's first test, as later ones would cut what they need from a segment that they have.
 */
void test_host_neighbors(void)
{
    static const char line[] = "01 10 12 21 23 32 34 43";
    const int segments = segments_count(ANY_MAKER);
    for (form_t form = 0; form < FORMS; form++) {
        const scenario_t scenario = on_graph(line, ALLTOALL, form, MEMORY_PAGEABLE);
        atomic_int *through = flags_create();
        MPI_Comm comm = create_graph(line);
        await_ranks(through, world_rank() == RANKS - 1 ? RANK_SET(RANKS - 2) - 1 : 0);
        trial_t *trial = trial_create(&scenario, comm, world_rank());
        trial_load(trial);
        trial_complete(trial, PATH_SET(PATH_HOST));
        trial_destroy(trial);
        atomic_store(&through[world_rank()], 1);
        CHECK(segments_count(ANY_MAKER) == segments);
        CHECK_MPI(MPI_Comm_free(&comm));
        flags_destroy(through);
    }
}

/* The isolated rank is done with its request before the others have theirs, or after. */
void test_isolated_request(void)
{
    for (int i = 0; i < 4; i++) {
        const scenario_t scenario = on_graph(two_pairs, ALLTOALLW, PERSISTENT, MEMORY_DEVICE);
        const bool isolated = world_rank() == ISOLATED;
        const bool waits = isolated == (i % 2 == 1);
        atomic_int *freed = flags_create();
        MPI_Comm comm = create_graph(two_pairs);
        await_ranks(freed, !waits ? 0 : isolated ? RANK_SET(ISOLATED) - 1 : RANK_SET(ISOLATED));
        if (isolated && i < 2) {
            trial_destroy(trial_create(&scenario, comm, world_rank()));
        } else {
            CHECK((run(&scenario, comm) == PATH_ZERO_COPY) == !isolated);
        }
        atomic_store(&freed[world_rank()], 1);
        rejoin(comm);
        flags_destroy(freed);
    }
}

/* Rank 3 receives so many ints more than it is sent. A guard gives room for a few. */
static trial_t *misfit_trial(collective_t collective, form_t form, int excess, MPI_Comm comm)
{
    const scenario_t scenario = on_graph(two_pairs, collective, BLOCKING, MEMORY_DEVICE);
    trial_t *trial = trial_create(&scenario, comm, world_rank());
    trial->scenario.form = form; /* so a persistent request is not yet made */
    if (world_rank() == 3) {
        trial->receive.count += excess;
        trial->receive.arrays.counts[0] += excess;
    }
    check_case("a receive that is off by %d in %s", excess, scenario_describe(&trial->scenario));
    trial_load(trial);
    return trial;
}

void test_longer_receive(void)
{
    /* The bindings refuse an alltoall whose own sizes differ. */
    static const collective_t free_sizes[] = {ALLGATHER, ALLGATHERV, ALLTOALLV, ALLTOALLW};
    MPI_Comm comm = create_graph(two_pairs);
    for (int i = 0; i < LENGTH(free_sizes) * FORMS; i++) {
        trial_t *trial = misfit_trial(free_sizes[i / FORMS], i % FORMS, 3, comm);
        const path_counts_t before = paths_read();
        CHECK_MPI(trial_try(trial));
        paths_expect_one(&before, in_pair(1) ? paths_for_movement(PATH_STAGED)
                                             : model_paths(&trial->scenario, world_rank()));
        trial_verify(trial);
        trial_destroy(trial);
    }
    rejoin(comm);
}

/* Those who must fail do, and nothing is overrun. The other pair does not notice. */
static void expect_error(trial_t *trial, bool must_fail)
{
    const path_counts_t before = paths_read();
    const int error = trial_try(trial);
    if (in_pair(1)) {
        CHECK(error != MPI_SUCCESS || !must_fail);
        argument_forget_result(&trial->receive);
    } else {
        CHECK_MPI(error);
        paths_expect_one(&before, model_paths(&trial->scenario, world_rank()));
    }
    trial_verify(trial);
    CHECK_MPI(MPI_Comm_free(&trial->comm));
    trial_destroy(trial);
}

void test_mismatched_neighbors(void)
{
    for (form_t form = BLOCKING; form <= NONBLOCKING; form++) {
        const scenario_t scenario =
            on_graph(two_pairs, world_rank() == 3 ? ALLGATHER : ALLTOALL, form, MEMORY_DEVICE);
        trial_t *trial = trial_create(&scenario, create_graph(two_pairs), world_rank());
        check_case("neighbors that disagree on the collective");
        trial_load(trial);
        expect_error(trial, true);
        expect_error(misfit_trial(ALLTOALLV, form, -3, create_graph(two_pairs)), world_rank() == 3);
    }
}

/* Rank 4 comes only when ranks 1 and 3 have given up. Ranks 0 and 2 stay away, and are not missed.
 */
static void time_out(form_t form, bool first_call)
{
    const scenario_t scenario = on_graph("02 13 31 41", ALLTOALL, form, MEMORY_DEVICE);
    const bool member = neighbors_component(&scenario, 1) & RANK_SET(world_rank());
    atomic_int *gave_up = flags_create();

    check_case("an overdue neighbor in %s", scenario_describe(&scenario));
    trial_t *trial = impatient_trial(&scenario, !first_call);
    await_ranks(gave_up, in_pair(1) ? 0 : RANK_SET(1) | RANK_SET(3));
    if (member) {
        CHECK(error_class(trial_try(trial)) == MPI_ERR_OTHER);
    }
    atomic_store(&gave_up[world_rank()], 1);
    CHECK_MPI(MPI_Comm_free(&trial->comm));
    trial_destroy(trial);
    flags_destroy(gave_up);
}

void test_neighbor_timeouts(void)
{
    time_out(BLOCKING, false);
    time_out(NONBLOCKING, false);
    time_out(BLOCKING, true);
}

/* Rank 1 sends an int to rank 3 over each of so many edges, and rank 0 one to rank 2. */
static void repeat_edge(int edges, path_set_t allowed)
{
    enum {
        ROOM = 256
    };
    const int rank = world_rank();
    const int degree = rank == ISOLATED ? 0 : in_pair(1) ? edges : 1;
    const bool sends = rank < 2;
    buffer_t *send = buffer_acquire(MEMORY_DEVICE, sizeof(int[ROOM]));
    buffer_t *receive = buffer_acquire(MEMORY_DEVICE, sizeof(int[ROOM]));
    int peers[ROOM];
    int values[ROOM];
    MPI_Comm comm;

    check_case("%d edges between two ranks", edges);
    for (int i = 0; i < ROOM; i++) {
        peers[i] = rank ^ 2;
        values[i] = (edges * RANKS + rank) * ROOM + i;
    }
    buffer_write(send, values);
    buffer_write(receive, values);
    CHECK_MPI(MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, sends ? 0 : degree, peers, values,
                                             sends ? degree : 0, peers, values, MPI_INFO_NULL, 0,
                                             &comm));
    const path_counts_t before = paths_read();
    CHECK_MPI(MPI_Neighbor_alltoall(send->data, 1, MPI_INT, receive->data, 1, MPI_INT, comm));
    if (rank != ISOLATED) {
        paths_expect_one(&before, in_pair(1) ? allowed : PATH_SET(PATH_ZERO_COPY));
    }
    buffer_read(receive, values);
    for (int i = 0; i < ROOM; i++) {
        CHECK(values[i] == (edges * RANKS + (sends || i >= degree ? rank : peers[i])) * ROOM + i);
    }
    buffer_release(send);
    buffer_release(receive);
    rejoin(comm);
}

void test_many_edges(void)
{
    repeat_edge(240, PATH_SET(PATH_ZERO_COPY));
    repeat_edge(241, paths_for_movement(PATH_STAGED));
}
