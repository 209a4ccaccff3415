/* Calls whose rows bins.sh, report.sh and observing.sh look for in the report. Change them
 * together. */
#include "directed.h"
#include "flags.h"

#include <unistd.h>

static void run_plain(collective_t collective, form_t form, size_t count, memory_t memory)
{
    const scenario_t scenario = scenario_plain(collective, form, count, memory);
    run_on_world(&scenario);
}

/* One call with blocks of at most so many bytes, and one with an element more. */
static void run_on_both_sides(scenario_t scenario, size_t bytes)
{
    scenario.full_blocks = true;
    scenario.count = bytes / element_size(scenario.element);
    run_on_world(&scenario);
    scenario.count++;
    run_on_world(&scenario);
}

static scenario_t located(scenario_t scenario)
{
    const site_t site = site_of_world();
    scenario_locate(&scenario, &site);
    return scenario;
}

static void run_at_boundary(scenario_t scenario)
{
    scenario = located(scenario);
    run_on_both_sides(scenario, model_default_small_max(&scenario));
}

void test_bin_boundaries(void)
{
    for (collective_t collective = 0; collective <= EXSCAN; collective++) {
        run_at_boundary(scenario_plain(collective, BLOCKING, 0, MEMORY_DEVICE));
    }
    scenario_t scenario = scenario_plain(ALLREDUCE, NONBLOCKING, 0, MEMORY_DEVICE);
    scenario.element = element_of(MPI_UINT64_T);
    scenario.op = OP_USER;
    run_at_boundary(scenario);

    scenario = scenario_plain(BCAST, NONBLOCKING, 0, MEMORY_DEVICE);
    scenario_set_rank_memory(&scenario, 1, MEMORY_PINNED);
    run_on_both_sides(located(scenario), MODEL_SHORT_PINNED);
}

/* A collective for each kind of memory, in their order, and one for each cause of a bank. */
void test_kinds_for_report(void)
{
    static const collective_t collectives[MEMORY_KINDS] = {BCAST,     GATHER, SCATTER, ALLGATHER,
                                                           ALLREDUCE, REDUCE, SCAN};
    for (memory_t memory = 0; memory < MEMORY_KINDS; memory++) {
        scenario_t scenario = scenario_plain(collectives[memory], BLOCKING, LARGE_COUNT, memory);
        if (memory == MEMORY_PINNED) {
            scenario_set_rank_memory(&scenario, 1, MEMORY_DEVICE);
        }
        run_on_world(&scenario);
    }
    scenario_t scenario = scenario_plain(ALLTOALL, NONBLOCKING, 1200, MEMORY_DEVICE);
    scenario.seed = 1; /* its indexed types are irregular */
    scenario.placements[0][SEND].shape = scenario.placements[1][SEND].shape = SHAPE_INDEXED;
    CHECK(run_on_world(&scenario) == PATH_BANKED);

    scenario = scenario_plain(REDUCE_SCATTER, BLOCKING, SMALL_COUNT, MEMORY_DEVICE);
    scenario.in_place = true;
    while (model_share(&scenario, 0) == 0 ||
           model_share(&scenario, 1) <= model_share(&scenario, 0)) {
        scenario.seed++;
    }
    CHECK(run_on_world(&scenario) == PATH_BANKED);
}

static void run_fallbacks(void)
{
    scenario_t scenario = scenario_plain(GATHER, BLOCKING, SMALL_COUNT, MEMORY_DEVICE);
    scenario.placements[1][SEND].memory = MEMORY_PAGEABLE;
    run_on_world(&scenario);

    scenario = scenario_plain(SCAN, BLOCKING, SMALL_COUNT, MEMORY_DEVICE);
    scenario.element = element_of(MPI_UINT64_T);
    scenario.op = OP_USER_ORDERED;
    run_on_world(&scenario);

    scenario = scenario_plain(EXSCAN, BLOCKING, SMALL_COUNT, MEMORY_DEVICE);
    scenario.element = element_of(MPI_LONG_DOUBLE);
    run_on_world(&scenario);

    scenario = scenario_plain(REDUCE_SCATTER_BLOCK, BLOCKING, SMALL_COUNT, MEMORY_DEVICE);
    scenario.topology = INTER;
    scenario.split = 1;
    run_on_world(&scenario);

    scenario = scenario_plain(ALLTOALL, BLOCKING, SMALL_COUNT, MEMORY_DEVICE);
    scenario.topology = CARTESIAN;
    run_on_world(&scenario);
}

void test_calls_for_report(void)
{
    static const collective_t six[] = {BCAST, SCATTER, GATHER, ALLGATHER, ALLTOALL, ALLREDUCE};
    for (int i = 0; i < LENGTH(six); i++) {
        run_at_boundary(scenario_plain(six[i], BLOCKING, 0, MEMORY_DEVICE));
    }
    for (int i = 0; i < 10; i++) {
        run_plain(ALLREDUCE, NONBLOCKING, 4, MEMORY_DEVICE);
    }
    run_plain(ALLREDUCE, PERSISTENT, 4, MEMORY_DEVICE);
    run_plain(REDUCE, BLOCKING, SMALL_COUNT, MEMORY_POOL);
    run_plain(BARRIER, BLOCKING, 0, MEMORY_DEVICE);
    run_fallbacks();
}

/* Rank 1 starts a tenth of a second after rank 0 has. */
static void arrive_late(MPI_Comm comm)
{
    const scenario_t scenario = scenario_plain(ALLREDUCE, NONBLOCKING, SMALL_COUNT, MEMORY_DEVICE);
    atomic_int *started = flags_create();
    trial_t *trial = trial_create(&scenario, comm, world_rank());

    trial_load(trial);
    if (world_rank() == 1) {
        flag_await(&started[0], 1);
        usleep(100000);
    }
    trial_start(trial);
    atomic_store(&started[world_rank()], 1);
    trial_wait(trial);
    trial_verify(trial);
    trial_destroy(trial);
    flags_destroy(started);
}

void test_timed_calls(void)
{
    static const char *const names[] = {"coll_gpu_bytes_zero_copy", "coll_gpu_time_ns",
                                        "coll_gpu_waiting_ns"};
    MPI_T_pvar_session session;
    MPI_T_pvar_handle handles[LENGTH(names)];
    unsigned long long values[LENGTH(names)];
    int index;
    int count;

    /* It is left open, as tools leave it. The report must be written all the same. */
    CHECK_MPI(MPI_T_init_thread(MPI_THREAD_SINGLE, &count));
    CHECK_MPI(MPI_T_pvar_session_create(&session));
    for (int i = 0; i < LENGTH(names); i++) {
        CHECK_MPI(MPI_T_pvar_get_index(
            names[i], i == 0 ? MPI_T_PVAR_CLASS_COUNTER : MPI_T_PVAR_CLASS_TIMER, &index));
        CHECK_MPI(MPI_T_pvar_handle_alloc(session, index, NULL, &handles[i], &count));
    }

    MPI_Comm comm = duplicate_world();
    const scenario_t on_host = scenario_plain(SCAN, BLOCKING, 2 * LARGE_COUNT, MEMORY_PAGEABLE);
    trial_run(&on_host, comm, world_rank());
    CHECK_MPI(MPI_Comm_set_name(comm, "a \"b\"\\\n\1\xc3\xa9\xff\xc3%s"));
    arrive_late(comm);
    CHECK_MPI(MPI_Comm_free(&comm));
    run_plain(ALLGATHER, BLOCKING, LARGE_COUNT, MEMORY_POOL);

    for (int i = 0; i < LENGTH(names); i++) {
        CHECK_MPI(MPI_T_pvar_read(session, handles[i], &values[i]));
    }
    CHECK(values[0] == SMALL_COUNT * sizeof(int) && values[1] > values[2]);
    CHECK(world_rank() != 0 || values[2] >= 100000000);
    CHECK_MPI(MPI_T_pvar_session_free(&session));
}
