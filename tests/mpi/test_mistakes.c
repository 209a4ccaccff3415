/* Calls that are wrong, overdue or forbidden. checks.sh looks for their messages. */
#include "directed.h"
#include "flags.h"

static bool is_last(void)
{
    return world_rank() == world_size() - 1;
}

/* The last rank makes the odd call. All must get an error, and no buffer may be overrun. */
static void expect_error(const char *what, const scenario_t *usual, const scenario_t *odd)
{
    check_case("ranks that disagree on %s", what);
    MPI_Comm comm = duplicate_world();
    trial_t *trial = trial_create(is_last() ? odd : usual, comm, world_rank());
    trial_load(trial);
    CHECK(trial_try(trial) != MPI_SUCCESS);
    argument_forget_result(&trial->receive);
    trial_verify(trial);
    trial_destroy(trial);
    CHECK_MPI(MPI_Comm_free(&comm));
}

void test_mismatched_calls(void)
{
    for (form_t form = BLOCKING; form <= NONBLOCKING; form++) {
        const scenario_t sum = scenario_plain(ALLREDUCE, form, SMALL_COUNT, MEMORY_DEVICE);
        scenario_t odd = sum;
        odd.count = SMALL_COUNT / 2;
        expect_error("the size", &sum, &odd);
        odd.count = LARGE_COUNT;
        expect_error("the size bin", &sum, &odd);
        odd = sum;
        odd.op = OP_MAX;
        expect_error("the op", &sum, &odd);
        odd = scenario_plain(SCAN, form, SMALL_COUNT, MEMORY_DEVICE);
        expect_error("the collective", &sum, &odd);

        const scenario_t bcast = scenario_plain(BCAST, form, SMALL_COUNT, MEMORY_DEVICE);
        odd = bcast;
        odd.count = SMALL_COUNT / 2;
        expect_error("the size of a bcast", &bcast, &odd);
        odd = bcast;
        odd.root = world_size() - 1;
        expect_error("the root", &bcast, &odd);

        /* The errors have harmed nothing else. */
        CHECK(run_on_world(&sum) == PATH_ZERO_COPY);
    }
}

static void expect_truncation(int error)
{
    CHECK(error_class(error) == MPI_ERR_TRUNCATE);
}

/* Ranks send nothing, or one expects nothing from another. No message may stay behind. */
static void mismatch_own_blocks(void)
{
    MPI_Comm world = MPI_COMM_WORLD;
    const int size = world_size();
    const int odd = is_last() ? 0 : LARGE_COUNT;
    scenario_t sound = scenario_plain(ALLGATHER, BLOCKING, LARGE_COUNT, MEMORY_DEVICE);
    int counts[MAX_RANKS];
    int places[MAX_RANKS];
    CUdeviceptr device;

    check_case("ranks whose own counts differ");
    CHECK_CUDA(cuMemAlloc(&device, 2 * sizeof(int) * size * LARGE_COUNT));
    int *out = (int *)(uintptr_t)device;
    int *in = out + (size_t)size * LARGE_COUNT;
    for (int rank = 0; rank < size; rank++) {
        counts[rank] = LARGE_COUNT;
        places[rank] = rank * LARGE_COUNT;
    }
    /* The bindings would drop an allgather with a count of 0. */
    MPI_Datatype block;
    CHECK_MPI(MPI_Type_contiguous(odd, MPI_INT, &block));
    CHECK_MPI(MPI_Type_commit(&block));
    expect_truncation(MPI_Allgather(out, 1, block, in, LARGE_COUNT, MPI_INT, world));
    expect_truncation(MPI_Allgatherv(out, odd, MPI_INT, in, counts, places, MPI_INT, world));
    expect_truncation(MPI_Allgatherv(out, 0, MPI_INT, in, counts, places, MPI_INT, world));
    counts[0] = odd;
    expect_truncation(
        MPI_Allgatherv(out, LARGE_COUNT, MPI_INT, in, counts, places, MPI_INT, world));
    expect_truncation(MPI_Reduce_scatter(out, in, counts, MPI_INT, MPI_SUM, world));
    CHECK_MPI(MPI_Type_free(&block));
    CHECK_CUDA(cuMemFree(device));
    sound.site = site_of_world();
    CHECK(run_on_world(&sound) == PATH_NETWORK);
}

/* Across nodes only calls of the large bin are compared, in the agreement. */
void test_mismatched_agreement(void)
{
    const scenario_t sum = scenario_plain(ALLREDUCE, BLOCKING, LARGE_COUNT, MEMORY_DEVICE);
    scenario_t odd = sum;
    odd.count = LARGE_COUNT - 1;
    expect_error("the size", &sum, &odd);
    odd = sum;
    odd.op = OP_MAX;
    expect_error("the op", &sum, &odd);

    const scenario_t bcast = scenario_plain(BCAST, BLOCKING, LARGE_COUNT, MEMORY_DEVICE);
    expect_error("the collective", &sum, &bcast);
    odd = bcast;
    odd.root = world_size() - 1;
    expect_error("the root", &bcast, &odd);
    mismatch_own_blocks();
}

/* The last rank's buffer is an int too short, for a dense type or a strided one. */
static void overrun(bool pooled, bool strided, bool first_on_host)
{
    check_case("an overrun: pooled %d, strided %d, rank 0 on the host %d", pooled, strided,
               first_on_host);
    int host[2 * LARGE_COUNT];
    const int count = strided ? LARGE_COUNT : 1024;
    const size_t bytes = count * sizeof(int) * (strided ? 2 : 1);
    const size_t own_bytes = !is_last() ? bytes : strided ? 4096 : bytes - sizeof(int);
    MPI_Datatype type = MPI_INT;
    CUdeviceptr device[2];

    for (int i = 0; i < 2; i++) { /* the second may well adjoin the first */
        CHECK_CUDA(pooled ? cuMemAllocAsync(&device[i], own_bytes, NULL)
                          : cuMemAlloc(&device[i], own_bytes));
        CHECK_CUDA(cuMemsetD8(device[i], world_rank(), own_bytes));
    }
    CHECK_CUDA(cuCtxSynchronize());
    if (strided) {
        CHECK_MPI(MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &type));
        CHECK_MPI(MPI_Type_commit(&type));
    }
    const bool on_host = first_on_host && world_rank() == 0;
    const int class = error_class(MPI_Bcast(on_host ? host : (void *)(uintptr_t)device[0], count,
                                            type, world_size() - 1, MPI_COMM_WORLD));
    CHECK(class == (first_on_host && !is_last() ? MPI_ERR_OTHER : MPI_ERR_BUFFER));

    CHECK_CUDA(cuMemcpyDtoH(host, device[0], own_bytes));
    /* Open MPI may have received the void result in place. */
    const bool passed =
        first_on_host && !is_last() && paths_for_movement(PATH_STAGED) != PATH_SET(PATH_STAGED);
    for (size_t i = 0; i < own_bytes && !passed; i++) {
        CHECK(((const char *)host)[i] == world_rank());
    }
    if (strided) {
        CHECK_MPI(MPI_Type_free(&type));
    }
    CHECK_CUDA(cuMemFree(device[0]));
    CHECK_CUDA(cuMemFree(device[1]));
}

void test_overruns(void)
{
    overrun(false, false, false);
    overrun(true, false, false);
    overrun(false, true, false);
    overrun(false, false, true);

    const scenario_t sum = scenario_plain(ALLREDUCE, BLOCKING, SMALL_COUNT, MEMORY_DEVICE);
    CHECK(run_on_world(&sum) == PATH_ZERO_COPY);
}

/* On a busy machine the call that sets it up may itself be overdue, and then another is made. */
trial_t *impatient_trial(const scenario_t *scenario, bool set_up)
{
    for (;;) {
        trial_t *trial =
            trial_create(scenario, communicator_with(scenario, "timeout", "100ms"), world_rank());

        trial_load(trial);
        CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
        if (world_total(set_up && trial_try(trial) != MPI_SUCCESS) == 0) {
            return trial;
        }
        CHECK_MPI(MPI_Comm_free(&trial->comm));
        trial_destroy(trial);
    }
}

/* The last rank comes only when the others have given up, and fails too. */
static void time_out(const scenario_t *scenario, bool first_call)
{
    check_case("an overdue rank in %s", scenario_describe(scenario));
    atomic_int *gave_up = flags_create();
    trial_t *trial = impatient_trial(scenario, !first_call);
    MPI_Comm comm = trial->comm;
    for (int rank = 0; is_last() && rank < world_size() - 1; rank++) {
        flag_await(&gave_up[rank], 1);
    }
    CHECK(error_class(trial_try(trial)) == MPI_ERR_OTHER);
    atomic_store(&gave_up[world_rank()], 1);
    CHECK(error_class(MPI_Barrier(comm)) == MPI_ERR_OTHER);
    trial_destroy(trial);
    CHECK_MPI(MPI_Comm_free(&comm));
    flags_destroy(gave_up);
}

void test_timeouts(void)
{
    const scenario_t scenarios[] = {
        scenario_plain(ALLTOALL, BLOCKING, SMALL_COUNT, MEMORY_DEVICE),
        scenario_plain(ALLREDUCE, BLOCKING, SMALL_COUNT, MEMORY_POOL),
        scenario_plain(ALLGATHER, NONBLOCKING, LARGE_COUNT, MEMORY_POOL),
        scenario_plain(ALLTOALLV, BLOCKING, SMALL_COUNT, MEMORY_DEVICE)};
    for (int i = 0; i < LENGTH(scenarios); i++) {
        time_out(&scenarios[i], i == LENGTH(scenarios) - 1);
    }
    CHECK(run_on_world(&scenarios[0]) == PATH_ZERO_COPY);
}

/* The last rank never comes to a call that the stock component runs, so the job must be ended. */
static void strand(form_t form)
{
    const scenario_t scenario = scenario_plain(ALLREDUCE, form, LARGE_COUNT, MEMORY_PAGEABLE);
    MPI_Comm comm = duplicate_world_with("timeout", "1s");

    CHECK_MPI(MPI_Barrier(comm));
    if (!is_last()) {
        trial_run(&scenario, comm, world_rank());
    }
    CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
}

void test_stranded(void)
{
    strand(BLOCKING);
}

void test_stranded_request(void)
{
    strand(NONBLOCKING);
}

/*
 * Rank 0 stops its first call, which the others have given to the stock component. Its second must
 * not get their messages for the first.
 */
void test_stopped_in_line(void)
{
    scenario_t first = scenario_plain(ALLREDUCE, NONBLOCKING, SMALL_COUNT, MEMORY_PAGEABLE);
    const scenario_t second = first;
    atomic_int *stage = flags_create();
    MPI_Comm comm = duplicate_world_with("timeout", "1s");
    int done;

    scenario_set_rank_memory(&first, 0, MEMORY_DEVICE);
    CHECK_MPI(MPI_Barrier(comm));
    trial_t *trials[] = {trial_create(&first, comm, world_rank()),
                         trial_create(&second, comm, world_rank())};
    flag_await(&stage[0], world_rank() > 0);
    for (int i = 0; i < LENGTH(trials); i++) {
        trials[i]->round = 7 * i;
        trial_load(trials[i]);
        trial_start(trials[i]);
    }
    atomic_store(&stage[world_rank()], 1);
    if (world_rank() == 0) {
        flag_await(&stage[1], 2);
        for (int i = 0; i < LENGTH(trials); i++) {
            CHECK(MPI_Wait(&trials[i]->request, MPI_STATUS_IGNORE) != MPI_SUCCESS);
        }
        say("both calls have failed");
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    /* Once the communicator has stopped, a new call is refused at its start. */
    for (MPI_Request request; MPI_Ibarrier(comm, &request) == MPI_SUCCESS;) {
        for (const double until = MPI_Wtime() + 0.5; MPI_Wtime() < until;) {
            MPI_Iprobe(MPI_ANY_SOURCE, 0, comm, &done, MPI_STATUS_IGNORE);
        }
    }
    atomic_store(&stage[world_rank()], 2);
    MPI_Wait(&trials[0]->request, MPI_STATUS_IGNORE);
    FAIL("a call has ended in which rank 0 had no part");
}

/* Under coll_gpu_strict. Rank 0's host buffer is no fallback of its own. */
void test_strictness(void)
{
    for (form_t form = BLOCKING; form <= NONBLOCKING; form++) {
        scenario_t scenario = scenario_plain(ALLREDUCE, form, SMALL_COUNT, MEMORY_DEVICE);
        CHECK(run_on_world(&scenario) == PATH_ZERO_COPY);
        scenario_set_memory(&scenario, MEMORY_POOL);
        CHECK(run_on_world(&scenario) == PATH_BANKED);

        scenario_set_rank_memory(&scenario, 0, MEMORY_PAGEABLE);
        trial_t *trial = trial_create(&scenario, MPI_COMM_WORLD, world_rank());
        trial_load(trial);
        CHECK(error_class(trial_try(trial)) ==
              (world_rank() == 0 ? MPI_SUCCESS : MPI_ERR_UNSUPPORTED_OPERATION));
        trial_verify(trial);
        trial_destroy(trial);
    }
}
