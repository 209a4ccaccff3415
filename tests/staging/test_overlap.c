/*
 * A call that outgrows its bank copies beside its exchange. Each rank's first copy on a second
 * stream is held up there until an exchange has been launched, so a wrong order shows as a hang.
 */
#include "staging.h"

#include "tests/mpi/flags.h"

enum {
    PAST_SMALL_BANK = 20011,       /* ints, for a bank of 64 KiB */
    PAST_DEFAULT_BANK = 23U << 18, /* of which a relay banks two blocks */
};

static atomic_int *exchanged; /* the job's latest call that has launched an exchange */
static int call;
static bool has_bank;
static CUstream filling_stream; /* of the call's first launch */
static bool copied_aside;

static void await_exchange(void *unused)
{
    (void)unused;
    flag_await(exchanged, call);
}

static void note_launch(void *stream)
{
    filling_stream = filling_stream ? filling_stream : stream;
    if (stream != filling_stream && !copied_aside) {
        CHECK_CUDA(cuLaunchHostFunc(stream, await_exchange, NULL));
        copied_aside = true;
    } else if (stream == filling_stream && (copied_aside || !has_bank)) {
        atomic_store(exchanged, call);
    }
}

static void run(const scenario_t *scenario, MPI_Comm comm)
{
    const int rank = world_rank();
    check_case("%s", scenario_describe(scenario));
    /* The receivers of a broadcast pull. */
    has_bank = scenario->placements[rank][SEND].memory == MEMORY_POOL &&
               (scenario->collective != BCAST || rank == scenario->root);

    trial_t *trial = trial_create(scenario, comm, rank);
    exchanged = flags_create();
    for (call = 1; call <= (scenario->form == PERSISTENT ? 2 : 1); call++) {
        trial_load(trial);
        filling_stream = NULL;
        copied_aside = false;
        spy.before_launch = note_launch;
        trial_complete(trial, PATH_SET(PATH_BANKED));
        spy.before_launch = NULL;
        CHECK(copied_aside == has_bank);
        CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
    }
    flags_destroy(exchanged);
    trial_destroy(trial);
}

void test_overlap(void)
{
    static const struct {
        collective_t collective;
        bool in_place;
        bool one_mapped; /* so that the others relay */
        shape_t shape;
    } rows[] = {{ALLREDUCE, true, false, SHAPE_PLAIN},
                {ALLREDUCE, false, true, SHAPE_PLAIN},
                {REDUCE_SCATTER_BLOCK, true, false, SHAPE_PLAIN},
                {ALLTOALL, true, false, SHAPE_PLAIN},
                {ALLGATHER, false, true, SHAPE_INDEXED},
                {BCAST, false, false, SHAPE_PLAIN}};
    MPI_Comm queued = duplicate_world_with("grid_mapping", "dynamic");

    for (int i = 0; i < 2 * LENGTH(rows); i++) {
        scenario_t scenario = scenario_plain(rows[i / 2].collective, NONBLOCKING + i % 2,
                                             PAST_SMALL_BANK, MEMORY_POOL);
        scenario.in_place = rows[i / 2].in_place;
        scenario.placements[0][RECEIVE].shape = rows[i / 2].shape;
        if (rows[i / 2].one_mapped) {
            scenario_set_rank_memory(&scenario, 1, MEMORY_DEVICE);
        }
        run(&scenario, MPI_COMM_WORLD);
        if (scenario.collective == ALLREDUCE && scenario.form == NONBLOCKING) {
            run(&scenario, queued); /* two kernels at once, each with a queue of tiles */
        }
    }
    CHECK_MPI(MPI_Comm_free(&queued));
}

void test_overlap_on_own_gpus(void)
{
    gpu_switch(world_rank());

    /* This has every rank probe its links, which takes the second stream too. */
    const scenario_t first = scenario_plain(ALLREDUCE, BLOCKING, PAST_SMALL_BANK, MEMORY_POOL);
    trial_run(&first, MPI_COMM_WORLD, world_rank());
    test_overlap();
}

void test_overlap_by_default(void)
{
    scenario_t scenario = scenario_plain(ALLREDUCE, NONBLOCKING, PAST_DEFAULT_BANK, MEMORY_POOL);
    scenario.in_place = true;
    run(&scenario, MPI_COMM_WORLD);
}
