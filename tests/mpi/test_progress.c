/*
 * Nonblocking and persistent calls make progress in any order that MPI allows. The tests force an
 * order, never a time, so a component that waits where it must not hangs.
 */
#include "directed.h"
#include "flags.h"

#include <unistd.h>

enum {
    COMMS = 3,
    CALLS = 6
};

static const collective_t mix[CALLS] = {ALLREDUCE, ALLTOALL, BCAST, ALLGATHER, REDUCE, SCAN};

static trial_t *loaded_trial(collective_t collective, form_t form, size_t count, memory_t memory,
                             MPI_Comm comm)
{
    /* Each trial has its own data, so two that cross give wrong results. */
    static uint64_t serial;
    scenario_t scenario = scenario_plain(collective, form, count, memory);
    scenario.seed += ++serial;
    scenario.root = (int)(serial % world_size());
    trial_t *trial = trial_create(&scenario, comm, world_rank());
    trial_load(trial);
    return trial;
}

static void finish(trial_t *trial)
{
    trial_wait(trial);
    trial_verify(trial);
    trial_destroy(trial);
}

/* Each rank starts only after the one before it has returned from starting. */
static void start_in_turn(trial_t *trial, atomic_int *flags, int turn)
{
    const int before = world_rank() + (turn % 2 ? -1 : 1);
    if (before >= 0 && before < world_size()) {
        flag_await(&flags[before], turn);
    }
    const path_counts_t counts = paths_read();
    trial_start(trial);
    atomic_store(&flags[world_rank()], turn);
    trial_wait(trial);
    paths_expect_one(&counts, model_paths(&trial->scenario, world_rank()));
    finish(trial);
}

void test_start_ignores_peers(void)
{
    static const memory_t memories[] = {MEMORY_DEVICE, MEMORY_POOL, MEMORY_DEVICE, MEMORY_PAGEABLE};
    atomic_int *flags = flags_create();
    int turn = 0;
    for (collective_t collective = 0; collective < REDUCE_LOCAL; collective++) {
        for (form_t form = NONBLOCKING; form <= PERSISTENT; form++) {
            MPI_Comm comm = duplicate_world();
            for (int call = 1; call <= 2; call++) {
                const memory_t memory = memories[(collective + form + call) % LENGTH(memories)];
                trial_t *trial = loaded_trial(collective, form, SMALL_COUNT, memory, comm);
                check_case("call %d on a communicator, started in turn: %s", call,
                           scenario_describe(&trial->scenario));
                start_in_turn(trial, flags, ++turn);
            }
            CHECK_MPI(MPI_Comm_free(&comm));
        }
    }
    flags_destroy(flags);
}

/* The default stream is stuck until the start has returned, and the input arrives behind that. */
void test_start_ignores_gpu(void)
{
    for (form_t form = NONBLOCKING; form <= PERSISTENT; form++) {
        trial_t *trial = loaded_trial(ALLREDUCE, form, LARGE_COUNT, MEMORY_DEVICE, MPI_COMM_WORLD);
        const buffer_t *input = trial->send.buffers[0];
        buffer_t *saved = buffer_acquire(MEMORY_DEVICE, input->bytes);
        /* A first call loads kernels and maps buffers, which the driver may hold up by itself. */
        trial_start(trial);
        trial_wait(trial);
        trial_load(trial);
        CHECK_CUDA(cuMemcpyDtoD((CUdeviceptr)saved->data, (CUdeviceptr)input->data, input->bytes));
        CHECK_CUDA(cuMemsetD8((CUdeviceptr)input->data, 0, input->bytes));
        CHECK_CUDA(cuCtxSynchronize());

        atomic_int released = 0;
        flag_hold_stream(&released);
        CHECK_CUDA(cuMemcpyDtoDAsync((CUdeviceptr)input->data, (CUdeviceptr)saved->data,
                                     input->bytes, NULL));
        const path_counts_t before = paths_read();
        trial_start(trial);
        int done;
        CHECK_MPI(MPI_Test(&trial->request, &done, MPI_STATUS_IGNORE));
        CHECK(!done);
        atomic_store(&released, 1);
        finish(trial);
        paths_expect(&before, PATH_ZERO_COPY, 1);
        buffer_release(saved);
    }
}

/* The default stream is stuck from just after the start until the wait has returned. */
void test_later_work_is_not_awaited(void)
{
    for (form_t form = NONBLOCKING; form <= PERSISTENT; form++) {
        /* The first trial loads kernels and maps buffers. The second is a request's first start. */
        for (int warm = 0; warm <= 1; warm++) {
            trial_t *trial =
                loaded_trial(ALLREDUCE, form, SMALL_COUNT, MEMORY_DEVICE, MPI_COMM_WORLD);
            atomic_int released = !warm;

            CHECK_CUDA(cuCtxSynchronize());
            const path_counts_t before = paths_read();
            trial_start(trial);
            flag_hold_stream(&released);
            trial_wait(trial);
            paths_expect(&before, PATH_ZERO_COPY, 1);
            atomic_store(&released, 1);
            CHECK_CUDA(cuCtxSynchronize());
            finish(trial);
        }
    }
}

/* On one rank the kernel reads an irregular type's table, whose upload a start must put off. */
void test_start_uploads_no_table(void)
{
    scenario_t scenario = scenario_among(1, ALLGATHER, NONBLOCKING, SMALL_COUNT, MEMORY_DEVICE);
    trial_run(&scenario, MPI_COMM_SELF, 0);

    scenario.placements[0][SEND].shape = SHAPE_INDEXED;
    trial_t *trial = trial_create(&scenario, MPI_COMM_SELF, 0);
    atomic_int released = 0;
    trial_load(trial);
    flag_hold_stream(&released);
    const path_counts_t before = paths_read();
    trial_start(trial);
    atomic_store(&released, 1);
    finish(trial);
    paths_expect(&before, PATH_ZERO_COPY, 1);
}

/* More calls than slots, and more data than the bank holds if the job's is small. */
static void cross_communicators(memory_t memory, path_t path)
{
    MPI_Comm comms[COMMS];
    trial_t *trials[COMMS][CALLS];
    trial_t *started[COMMS * CALLS];
    for (int c = 0; c < COMMS; c++) {
        comms[c] = duplicate_world();
        for (int i = 0; i < CALLS; i++) {
            const size_t count = (c + i) % 3 ? SMALL_COUNT : LARGE_COUNT;
            trials[c][i] = loaded_trial(mix[i], NONBLOCKING, count, memory, comms[c]);
        }
    }
    /* Of so many buffers that are new at once, some are banked the first time. */
    for (int round = 0; round < 2; round++) {
        const path_counts_t before = paths_read();
        for (int n = 0; n < COMMS * CALLS; n++) {
            const int c = world_rank() % 2 ? COMMS - 1 - n / CALLS : n / CALLS;
            started[n] = trials[c][n % CALLS];
            trial_start(started[n]);
        }
        for (int n = COMMS * CALLS - 1; n >= 0; n--) {
            trial_wait(started[n]);
            trial_verify(started[n]);
            (round == 0 ? trial_load : trial_destroy)(started[n]);
        }
        if (round > 0 || path == PATH_BANKED) {
            paths_expect(&before, path, COMMS * CALLS);
        }
    }
    for (int c = 0; c < COMMS; c++) {
        CHECK_MPI(MPI_Comm_free(&comms[c]));
    }
}

void test_many_outstanding(void)
{
    cross_communicators(MEMORY_POOL, PATH_BANKED);
    cross_communicators(MEMORY_DEVICE, PATH_ZERO_COPY);
}

static void restart_in_other_orders(memory_t memory, path_t path)
{
    MPI_Comm comm = duplicate_world();
    trial_t *trials[CALLS];
    for (int i = 0; i < CALLS; i++) {
        /* Two requests are alike in all but their buffers. */
        trials[i] = loaded_trial(i == CALLS - 1 ? mix[0] : mix[i], PERSISTENT,
                                 i == 1 ? LARGE_COUNT : SMALL_COUNT, memory, comm);
    }
    for (int round = 0; round < 4; round++) {
        const path_counts_t before = paths_read();
        for (int n = 0; n < CALLS; n++) {
            const int rotated = (n + round * world_rank()) % CALLS;
            trial_start(trials[world_rank() % 2 ? CALLS - 1 - rotated : rotated]);
        }
        for (int i = CALLS - 1; i >= 0; i--) {
            trial_wait(trials[i]);
            trial_verify(trials[i]);
            trial_load(trials[i]);
        }
        paths_expect(&before, path, CALLS);
    }
    for (int i = 0; i < CALLS; i++) {
        trial_destroy(trials[i]);
    }
    CHECK_MPI(MPI_Comm_free(&comm));
}

void test_persistent_orders(void)
{
    restart_in_other_orders(MEMORY_DEVICE, PATH_ZERO_COPY);
    restart_in_other_orders(MEMORY_POOL, PATH_BANKED);
}

/* All ranks but one sit in MPI_Recv, which must move the collectives that the one waits for. */
static void progress_from_receive(memory_t memory, path_t path, int waiter)
{
    MPI_Comm comm = duplicate_world();
    trial_t *first = loaded_trial(ALLREDUCE, NONBLOCKING, LARGE_COUNT, memory, comm);
    trial_t *blocking = loaded_trial(ALLTOALL, BLOCKING, SMALL_COUNT, memory, comm);
    trial_t *second = loaded_trial(ALLGATHER, PERSISTENT, LARGE_COUNT, memory, comm);
    const path_counts_t before = paths_read();
    trial_start(first);
    trial_start(blocking);
    trial_start(second);
    int token = waiter;
    if (world_rank() == waiter) {
        trial_wait(second);
        trial_wait(first);
        for (int step = 1; step < world_size(); step++) {
            CHECK_MPI(MPI_Ssend(&token, 1, MPI_INT, (waiter + step) % world_size(), 0, comm));
        }
    } else {
        /* The wildcards would also catch any message of the component's that strayed. */
        token = -1;
        CHECK_MPI(
            MPI_Recv(&token, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, MPI_STATUS_IGNORE));
        CHECK(token == waiter);
    }
    finish(second);
    finish(blocking);
    finish(first);
    paths_expect(&before, path, 3);
    CHECK_MPI(MPI_Comm_free(&comm));
}

void test_mixed_traffic(void)
{
    for (int waiter = 0; waiter < world_size(); waiter++) {
        progress_from_receive(MEMORY_DEVICE, PATH_ZERO_COPY, waiter);
        progress_from_receive(MEMORY_POOL, PATH_BANKED, waiter);
    }
}

/* MPI_Comm_idup issues iallreduces from progress, so at another moment on each rank. */
void test_idup_in_flight(void)
{
    MPI_Comm parent = duplicate_world();
    for (int round = 0; round < 8; round++) {
        MPI_Comm child;
        MPI_Request request;
        const path_counts_t before = paths_read();
        CHECK_MPI(MPI_Comm_idup(parent, &child, &request));
        for (int i = 0; i < CALLS; i++) {
            for (int polls = (world_rank() + round) % 3 * 20, done = 0; polls > 0; polls--) {
                CHECK_MPI(MPI_Test(&request, &done, MPI_STATUS_IGNORE));
            }
            trial_t *trial = loaded_trial(mix[i], BLOCKING, SMALL_COUNT, MEMORY_DEVICE, parent);
            trial_start(trial);
            finish(trial);
        }
        CHECK_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
        paths_expect(&before, PATH_ZERO_COPY, CALLS);
        CHECK_MPI(MPI_Comm_free(&parent));
        parent = child;
    }
    CHECK_MPI(MPI_Comm_free(&parent));
}

/* One rank starts first and then stays out of MPI until all the others have their results. */
static void finish_without(int sleeper, trial_t *trial, atomic_int *flags, int turn)
{
    CHECK_CUDA(cuCtxSynchronize());
    if (world_rank() != sleeper) {
        flag_await(&flags[sleeper], turn);
    }
    trial_start(trial);
    if (world_rank() != sleeper) {
        trial_wait(trial);
    }
    atomic_store(&flags[world_rank()], turn);
    for (int rank = 0; rank < world_size() && world_rank() == sleeper; rank++) {
        flag_await(&flags[rank], turn);
    }
    finish(trial);
}

/* Each rank takes its turn as the sleeper. */
void test_sleeping_executor(void)
{
    atomic_int *flags = flags_create();
    MPI_Comm comm = duplicate_world();
    for (int turn = 1; turn <= 2 * world_size(); turn++) {
        const int sleeper = turn % world_size();
        const form_t form = turn <= world_size() ? NONBLOCKING : PERSISTENT;
        const size_t count = turn % 3 ? SMALL_COUNT : LARGE_COUNT;
        check_case("rank %d asleep, turn %d", sleeper, turn);
        trial_t *previous = loaded_trial(ALLREDUCE, BLOCKING, count, MEMORY_DEVICE, comm);
        trial_t *trial = loaded_trial(ALLREDUCE, form, count, MEMORY_DEVICE, comm);
        /* A request is set up in the background, which needs every rank. */
        if (form == PERSISTENT) {
            trial_start(trial);
            trial_wait(trial);
            trial_load(trial);
        }
        const path_counts_t before = paths_read();
        /* The sleeper comes late to the previous call, which makes it the likely executor. */
        if (world_rank() == sleeper) {
            usleep(5000);
        }
        trial_start(previous);
        finish(previous);
        finish_without(sleeper, trial, flags, turn);
        paths_expect(&before, PATH_ZERO_COPY, 2);
    }
    CHECK_MPI(MPI_Comm_free(&comm));
    flags_destroy(flags);
}
