/* An executor reads the tables of its peers' irregular datatypes, once those are on the GPU. */
#include "directed.h"
#include "flags.h"

static void run_twice(const scenario_t *scenario, path_set_t second)
{
    check_case("%s", scenario_describe(scenario));
    MPI_Comm comm = scenario_communicator(scenario, MPI_COMM_WORLD);
    trial_t *trial = trial_create(scenario, comm, world_rank());

    trial_load(trial);
    trial_complete(trial, second | (scenario->form == BLOCKING ? 0 : PATH_SET(PATH_BANKED)));
    trial_load(trial);
    trial_complete(trial, second);
    trial_destroy(trial);
    CHECK_MPI(MPI_Comm_free(&comm));
}

static scenario_t with_tables(collective_t collective, form_t form, size_t count)
{
    scenario_t scenario = scenario_plain(collective, form, count, MEMORY_DEVICE);

    scenario.seed = 1; /* its indexed types are irregular */
    scenario.granule = 12;
    scenario.full_blocks = true;
    for (int rank = 0; rank < scenario.ranks; rank++) {
        scenario.placements[rank][SEND].shape = SHAPE_INDEXED;
        scenario.placements[rank][RECEIVE].shape = SHAPE_INDEXED;
    }
    return scenario;
}

/* Ranks on several GPUs keep their tables to themselves. */
void test_irregular_types(void)
{
    const path_set_t later = site_of_world().gpus == 1 ? PATH_SET(PATH_ZERO_COPY) : UNMAPPED_PATHS;
    const scenario_t first = scenario_plain(ALLREDUCE, BLOCKING, SMALL_COUNT, MEMORY_DEVICE);

    run_on_world(&first); /* in which the ranks learn of each other's GPUs */
    for (int i = 0; i < (ALLTOALLW + 1) * FORMS; i++) {
        scenario_t scenario = with_tables(i / FORMS, i % FORMS, i % 2 ? 120 : 120000);

        run_twice(&scenario, later);
        if (scenario.collective >= ALLTOALL) {
            scenario.in_place = true;
            run_twice(&scenario, later);
            scenario.in_place = false;
            scenario.topology = CARTESIAN;
            run_twice(&scenario, later);
            /* This rank's one buffer is mapped and the other is not. */
            scenario.placements[1][i % 2].memory = MEMORY_POOL;
            run_twice(&scenario, UNMAPPED_PATHS);
        }
    }
}

/* Each GPU has as many ranks as a pair has, but neighboring ranks are on different ones. */
void test_tables_of_split_pairs(void)
{
    const scenario_t first = scenario_plain(ALLREDUCE, BLOCKING, SMALL_COUNT, MEMORY_DEVICE);
    const int paired = world_rank() < world_size() / 2 * 2;
    MPI_Comm pair;

    run_on_world(&first);
    CHECK_MPI(MPI_Comm_split(MPI_COMM_WORLD, paired ? world_rank() / 2 : MPI_UNDEFINED, 0, &pair));
    if (paired) {
        scenario_t scenario = with_tables(ALLTOALL, BLOCKING, 120);

        scenario.ranks = 2;
        trial_t *trial = trial_create(&scenario, pair, world_rank() % 2);
        trial_load(trial);
        trial_complete(trial, UNMAPPED_PATHS | PATH_SET(PATH_ZERO_COPY));
        trial_load(trial);
        trial_complete(trial, UNMAPPED_PATHS);
        trial_destroy(trial);
        CHECK_MPI(MPI_Comm_free(&pair));
    }
}

/* Only a kernel can copy such a buffer, so a host bank would save no turn. The report shows it. */
void test_irregular_in_banks(void)
{
    scenario_t scenario = with_tables(ALLTOALL, BLOCKING, 120);

    scenario_set_memory(&scenario, MEMORY_POOL);
    run_twice(&scenario, PATH_SET(PATH_BANKED));
}

/*
 * Rank 0 has launched an earlier call behind its default stream, which is stuck until the rank has
 * taken a message. So the upload of a table must not queue behind that launch.
 */
static void upload_beside_stuck_launch(void)
{
    const scenario_t plain = scenario_plain(ALLREDUCE, NONBLOCKING, SMALL_COUNT, MEMORY_DEVICE);
    const scenario_t irregular = with_tables(BCAST, BLOCKING, 120);
    const path_set_t fast = UNMAPPED_PATHS | PATH_SET(PATH_ZERO_COPY);
    atomic_int *flags = flags_create();
    trial_t *earlier = trial_create(&plain, MPI_COMM_WORLD, world_rank());
    MPI_Request message = MPI_REQUEST_NULL;

    run_twice(&irregular, fast);
    trial_t *later = trial_create(&irregular, MPI_COMM_WORLD, world_rank());
    trial_load(earlier);
    trial_complete(earlier, fast);
    trial_load(earlier);
    trial_load(later);
    CHECK_CUDA(cuCtxSynchronize());
    if (world_rank() == 0) {
        trial_load_kernels(); /* which makes it the previous executor, without MPS */
        CHECK_MPI(MPI_Irecv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, &message));
    } else {
        trial_start(earlier);
        for (int i = 0; i < 1000; i++) { /* until it is ready */
            CHECK_MPI(MPI_Test(&earlier->request, &(int){0}, MPI_STATUS_IGNORE));
        }
    }
    CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
    if (world_rank() == 0) {
        flag_hold_stream(&flags[1]);
        trial_start(earlier);
        atomic_store(&flags[0], 1);
    } else if (world_rank() == 1) {
        flag_await(&flags[0], 1);
        CHECK_MPI(MPI_Ssend(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD));
        atomic_store(&flags[1], 1);
    }
    trial_start(later);
    trial_wait(earlier);
    CHECK_MPI(MPI_Wait(&message, MPI_STATUS_IGNORE));
    trial_verify(earlier);
    trial_verify(later);
    trial_destroy(earlier);
    trial_destroy(later);
    flags_destroy(flags);
}

/* A rank that is held up for a few microseconds does not launch so soon, so this tries often. */
void test_upload_passes_stuck_launch(void)
{
    const scenario_t first = scenario_plain(ALLREDUCE, BLOCKING, SMALL_COUNT, MEMORY_DEVICE);

    run_on_world(&first);
    for (int i = 0; i < 10; i++) {
        upload_beside_stuck_launch();
    }
}

enum {
    PIECES = 1000,
    INTS = 3 * PIECES
};

static void fill(CUdeviceptr buffer, int first)
{
    int values[INTS];

    for (int i = 0; i < INTS; i++) {
        values[i] = first + i + world_rank();
    }
    CHECK_CUDA(cuMemcpyHtoD(buffer, values, sizeof values));
}

static void expect_pieces_of_root(CUdeviceptr buffer, int first)
{
    int values[INTS];

    CHECK_CUDA(cuMemcpyDtoH(values, buffer, sizeof values));
    for (int i = 0; i < INTS; i++) {
        CHECK(values[i] == first + i + (i == irregular_place(i / 3) ? 0 : world_rank()));
    }
}

/* A call in another context must not take the table from one that is in flight. */
void test_table_in_two_contexts(void)
{
    MPI_Datatype type = irregular_type(PIECES);
    MPI_Comm comms[] = {duplicate_world(), duplicate_world()};
    CUcontext contexts[2];
    CUdeviceptr buffers[2];
    MPI_Request requests[2];

    CHECK_CUDA(cuCtxGetCurrent(&contexts[0]));
    contexts[1] = gpu_push_new_context();
    for (int i = 0; i < 2; i++) {
        CHECK_CUDA(cuCtxSetCurrent(contexts[i]));
        CHECK_CUDA(cuMemAlloc(&buffers[i], INTS * sizeof(int)));
    }
    for (int round = 0; round < 3; round++) {
        check_case("one type in two contexts, round %d", round);
        const path_counts_t before = paths_read();
        for (int i = 0; i < 2; i++) {
            CHECK_CUDA(cuCtxSetCurrent(contexts[i]));
            fill(buffers[i], 10 * round + i);
            CHECK_MPI(MPI_Ibcast((void *)buffers[i], 1, type, 0, comms[i], &requests[i]));
        }
        CHECK_MPI(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
        /* A real driver may let only the first context map a peer's memory. */
        CHECK((paths_read().calls[PATH_ZERO_COPY] > before.calls[PATH_ZERO_COPY]) == (round > 0));
        for (int i = 0; i < 2; i++) {
            CHECK_CUDA(cuCtxSetCurrent(contexts[i]));
            expect_pieces_of_root(buffers[i], 10 * round + i);
        }
    }
    for (int i = 0; i < 2; i++) {
        CHECK_CUDA(cuCtxSetCurrent(contexts[i]));
        CHECK_CUDA(cuMemFree(buffers[i]));
        CHECK_MPI(MPI_Comm_free(&comms[i]));
    }
    CHECK_MPI(MPI_Type_free(&type));
    CHECK_CUDA(cuCtxDestroy(contexts[1]));
}
