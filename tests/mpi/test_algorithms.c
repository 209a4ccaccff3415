/*
 * What sets each algorithm apart, as a program sees it. They need four ranks or more. The plans
 * themselves are compared in tests/unit/schedules.c, and tests/algorithms.sh reads the report.
 */
#include "directed.h"
#include "flags.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    LATE_US = 200000,
    MIB = 1 << 20
};

static const struct {
    collective_t collective;
    const char *parameter;
    const char *name;
} pairwise[] = {{BCAST, "bcast_algorithm", "small_unknown"},
                {BCAST, "bcast_algorithm", "large_unknown"},
                {SCATTER, "scatter_algorithm", "small_unknown"}};

static void run_expecting(const scenario_t *scenario, MPI_Comm comm, path_t path)
{
    check_case("%s", scenario_describe(scenario));
    trial_t *trial = trial_create(scenario, comm, world_rank());
    trial_load(trial);
    trial_complete(trial, model_paths_for(scenario, path));
    trial_destroy(trial);
}

/* Rank 1 comes 200 ms late. If the others are to be served, it comes only once they have left. */
static void come_late(const scenario_t *scenario, MPI_Comm comm, bool others_served, path_t path)
{
    atomic_int *left = flags_create();
    trial_t *trial = trial_create(scenario, comm, world_rank());
    trial_load(trial);
    trial_start(trial); /* sets up the communicator and the request, which takes every rank */
    trial_wait(trial);
    trial_load(trial);

    const path_counts_t before = paths_read();
    if (world_rank() == 1) {
        usleep(LATE_US);
        for (int rank = 2; rank < world_size(); rank++) {
            flag_await(&left[rank], others_served);
            CHECK(atomic_load(&left[rank]) == others_served);
        }
    }
    trial_start(trial);
    trial_wait(trial);
    atomic_store(&left[world_rank()], 1);
    paths_expect_one(&before, model_paths_for(scenario, path));
    trial_verify(trial);
    trial_destroy(trial);
    flags_destroy(left);
}

void test_late_receiver(void)
{
    for (int i = 0; i < LENGTH(pairwise); i++) {
        MPI_Comm comm = duplicate_world_with(pairwise[i].parameter, pairwise[i].name);
        for (form_t form = 0; form < FORMS; form++) {
            const scenario_t scenario =
                scenario_plain(pairwise[i].collective, form,
                               form == NONBLOCKING ? LARGE_COUNT : SMALL_COUNT, MEMORY_DEVICE);
            check_case("%s with a late rank: %s", pairwise[i].name, scenario_describe(&scenario));
            come_late(&scenario, comm, true, PATH_ZERO_COPY);
        }

        scenario_t staged =
            scenario_plain(pairwise[i].collective, BLOCKING, LARGE_COUNT, MEMORY_DEVICE);
        staged.placements[0][SEND].memory = staged.placements[0][RECEIVE].memory = MEMORY_PINNED;
        check_case("%s from pinned memory, with a late rank", pairwise[i].name);
        come_late(&staged, comm, true, world_rank() == 0 ? PATH_HOST : PATH_STAGED);
        CHECK_MPI(MPI_Comm_free(&comm));
    }
    const scenario_t known = scenario_plain(BCAST, BLOCKING, SMALL_COUNT, MEMORY_DEVICE);
    check_case("small_known with a late rank");
    come_late(&known, MPI_COMM_WORLD, false, PATH_ZERO_COPY);
}

/* The root has one kind of memory, rank 1 pageable, rank 2 pool, and the rest device memory. */
static scenario_t mixed_memory(collective_t collective, form_t form, memory_t roots)
{
    scenario_t scenario = scenario_plain(collective, form, LARGE_COUNT, MEMORY_DEVICE);
    const memory_t memory[] = {roots, MEMORY_PAGEABLE, MEMORY_POOL};
    for (int rank = 0; rank < LENGTH(memory); rank++) {
        scenario_set_rank_memory(&scenario, rank, memory[rank]);
    }
    return scenario;
}

/* A host buffer on one rank does not take the others off the GPU, unless it is the root's. */
void test_pairwise_routes(void)
{
    static const struct {
        memory_t roots;
        path_t path[4]; /* by rank */
    } cases[] = {{MEMORY_DEVICE, {PATH_STAGED, PATH_HOST, PATH_ZERO_COPY, PATH_ZERO_COPY}},
                 {MEMORY_POOL, {PATH_STAGED, PATH_HOST, PATH_STAGED, PATH_ZERO_COPY}},
                 {MEMORY_PINNED, {PATH_HOST, PATH_HOST, PATH_STAGED, PATH_STAGED}},
                 {MEMORY_PAGEABLE, {PATH_HOST, PATH_HOST, PATH_STAGED, PATH_STAGED}}};
    for (int i = 0; i < LENGTH(pairwise); i++) {
        MPI_Comm comm = duplicate_world_with(pairwise[i].parameter, pairwise[i].name);
        for (int c = 0; c < 2 * LENGTH(cases); c++) {
            const scenario_t scenario = mixed_memory(
                pairwise[i].collective, c % 2 ? NONBLOCKING : BLOCKING, cases[c / 2].roots);
            run_expecting(&scenario, comm, cases[c / 2].path[world_rank() < 3 ? world_rank() : 3]);
        }
        CHECK_MPI(MPI_Comm_free(&comm));
    }
}

/* The messages of calls that are under way at once must not cross. */
void test_pairwise_in_flight(void)
{
    enum {
        CALLS = 12
    };
    for (int i = 0; i < LENGTH(pairwise); i++) {
        MPI_Comm comm = duplicate_world_with(pairwise[i].parameter, pairwise[i].name);
        trial_t *trials[CALLS];
        for (int n = 0; n < CALLS; n++) {
            scenario_t scenario = mixed_memory(pairwise[i].collective, NONBLOCKING,
                                               n % 2 ? MEMORY_POOL : MEMORY_DEVICE);
            scenario.seed += n;
            scenario.root = n % 5 % world_size();
            scenario.count = n % 3 ? SMALL_COUNT : LARGE_COUNT;
            trials[n] = trial_create(&scenario, comm, world_rank());
            trial_load(trials[n]);
        }
        for (int n = 0; n < CALLS; n++) {
            trial_start(trials[n]);
        }
        for (int n = CALLS - 1; n >= 0; n--) {
            trial_wait(trials[n]);
            trial_verify(trials[n]);
            trial_destroy(trials[n]);
        }
        CHECK_MPI(MPI_Comm_free(&comm));
    }
}

/* The root comes last, so as a rule a rank finds the lower ranks of its GPU still in the call. */
void test_nearest_holder(void)
{
    MPI_Comm comm = duplicate_world_with("bcast_algorithm", "large_unknown");
    const scenario_t scenario = scenario_plain(BCAST, BLOCKING, LARGE_COUNT, MEMORY_DEVICE);
    for (int call = 0; call < 16; call++) {
        CHECK_MPI(MPI_Barrier(comm));
        if (world_rank() == scenario.root) {
            usleep(LATE_US / 8);
        }
        run_expecting(&scenario, comm, PATH_ZERO_COPY);
    }
    CHECK_MPI(MPI_Comm_free(&comm));
}

static size_t free_memory(void)
{
    size_t available;
    size_t total;
    CHECK_CUDA(cuCtxSynchronize());
    CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
    CHECK_CUDA(cuMemGetInfo(&available, &total));
    CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
    return available;
}

/* What a bcast of 24 MiB of pool memory takes from the GPU, which all ranks share. */
static size_t memory_taken(const char *algorithm)
{
    MPI_Comm comm = duplicate_world_with("bcast_algorithm", algorithm);
    const scenario_t warm_up = scenario_plain(ALLTOALL, BLOCKING, SMALL_COUNT, MEMORY_POOL);
    const scenario_t scenario =
        scenario_plain(BCAST, BLOCKING, (size_t)24 * MIB / sizeof(int), MEMORY_POOL);
    run_expecting(&warm_up, comm, PATH_BANKED);

    trial_t *trial = trial_create(&scenario, comm, world_rank());
    trial_load(trial);
    const size_t before = free_memory();
    trial_complete(trial, PATH_SET(PATH_BANKED));
    const size_t after = free_memory();
    trial_destroy(trial);
    CHECK_MPI(MPI_Comm_free(&comm));
    return before > after ? before - after : 0;
}

/* The job has no host banks, and has made no device bank yet. */
void test_sequential_memory(void)
{
    CHECK(memory_taken("large_sequential") < (size_t)16 * MIB);
    CHECK(memory_taken("large_known") >= (size_t)24 * MIB);
}

static long items_reduced;

static void add_triples(void *in, void *inout, int *items, MPI_Datatype *type)
{
    (void)type;
    CHECK_MPI(MPI_Reduce_local(in, inout, 3 * *items, MPI_INT, MPI_SUM));
    items_reduced += *items;
}

/* The large form shares out the arithmetic evenly, in whole items of 12 bytes. */
static void expect_even_shares(void)
{
    const int size = world_size();
    const int items = 30000 * size;
    buffer_t *buffer = buffer_acquire(MEMORY_DEVICE, (size_t)items * 3 * sizeof(int));
    int *values = checked_calloc(1, buffer->bytes);
    MPI_Datatype triple;
    MPI_Op op;
    CHECK_MPI(MPI_Type_contiguous(3, MPI_INT, &triple));
    CHECK_MPI(MPI_Type_commit(&triple));
    CHECK_MPI(MPI_Op_create(add_triples, 0, &op));
    for (int i = 0; i < 3 * items; i++) {
        values[i] = i + world_rank();
    }
    buffer_write(buffer, values);

    items_reduced = 0;
    CHECK_MPI(MPI_Allreduce(MPI_IN_PLACE, buffer->data, items, triple, op, MPI_COMM_WORLD));
    CHECK(items_reduced == (long)items / size * (size - 1));
    buffer_read(buffer, values);
    for (int i = 0; i < 3 * items; i++) {
        CHECK(values[i] == i * size + size * (size - 1) / 2);
    }
    CHECK_MPI(MPI_Op_free(&op));
    CHECK_MPI(MPI_Type_free(&triple));
    buffer_release(buffer);
    free(values);
}

void test_extra_topo(void)
{
    expect_even_shares();

    MPI_Comm comm = duplicate_world_with("allreduce_algorithm", "extra_topo");
    for (form_t form = 0; form < FORMS; form++) {
        const scenario_t small = scenario_plain(ALLREDUCE, form, SMALL_COUNT, MEMORY_DEVICE);
        const scenario_t large = scenario_plain(ALLREDUCE, form, LARGE_COUNT, MEMORY_DEVICE);
        run_expecting(&small, comm, PATH_STAGED);
        run_expecting(&large, comm, PATH_STAGED);
    }
    CHECK_MPI(MPI_Comm_free(&comm));
}

/*
 * Two broadcasts want the root's one bank. Rank 1 is away while the first is in it, so the root
 * must neither finish that call nor fill the bank with the second.
 */
void test_memsync(void)
{
    atomic_int *flags = flags_create();
    MPI_Comm comms[2] = {duplicate_world(), duplicate_world()};
    trial_t *trials[2];
    for (int i = 0; i < 2; i++) {
        scenario_t scenario = scenario_plain(BCAST, NONBLOCKING, SMALL_COUNT, MEMORY_POOL);
        scenario.seed += i;
        run_expecting(&scenario, comms[i], PATH_BANKED);
        trials[i] = trial_create(&scenario, comms[i], world_rank());
        trial_load(trials[i]);
    }
    trial_start(trials[0]);
    trial_start(trials[1]);
    if (world_rank() == 1) {
        flag_await(&flags[0], 1);
    }
    for (double until = MPI_Wtime() + 0.1; world_rank() == 0 && MPI_Wtime() < until;) {
        for (int i = 0, done; i < 2; i++) {
            CHECK_MPI(MPI_Test(&trials[i]->request, &done, MPI_STATUS_IGNORE));
            CHECK(!done);
        }
    }
    atomic_store(&flags[world_rank()], 1);
    for (int i = 0; i < 2; i++) {
        trial_wait(trials[i]);
        trial_verify(trials[i]);
        trial_destroy(trials[i]);
        CHECK_MPI(MPI_Comm_free(&comms[i]));
    }
    flags_destroy(flags);
}

/* Every call on device memory fails on every rank. Host calls and other communicators work on. */
void test_settings_differ(void)
{
    MPI_Comm comm = duplicate_world_with("bcast_algorithm", world_rank() == 3 ? "unknown" : "auto");
    const scenario_t refused = scenario_plain(BCAST, BLOCKING, SMALL_COUNT, MEMORY_DEVICE);
    const scenario_t on_host = scenario_plain(ALLREDUCE, BLOCKING, SMALL_COUNT, MEMORY_PAGEABLE);
    for (int call = 0; call < 2; call++) {
        trial_t *trial = trial_create(&refused, comm, world_rank());
        trial_load(trial);
        CHECK(error_class(trial_invoke(trial)) == MPI_ERR_ARG);
        trial_destroy(trial);
        run_expecting(&on_host, comm, PATH_HOST);
    }
    CHECK_MPI(MPI_Comm_free(&comm));

    /* The same value in other words is no difference. */
    comm = duplicate_world_with("bcast_small_max", world_rank() % 2 ? "64KiB" : "65536");
    const scenario_t scenario = scenario_plain(BCAST, BLOCKING, SMALL_COUNT, MEMORY_DEVICE);
    run_expecting(&scenario, comm, PATH_ZERO_COPY);
    CHECK_MPI(MPI_Comm_free(&comm));
}

/* tests/algorithms.sh looks for the message. */
void test_bad_value_written(void)
{
    MPI_Comm comm = duplicate_world_with("copy_strategy", "fastest");
    const scenario_t scenario = scenario_plain(BCAST, BLOCKING, SMALL_COUNT, MEMORY_DEVICE);
    run_expecting(&scenario, comm, PATH_ZERO_COPY);
    CHECK_MPI(MPI_Comm_free(&comm));
}
