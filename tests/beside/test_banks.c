/*
 * A call awaits one rank's default stream, and that awaits a second call, of other ranks. The first
 * must not hold the bank or channel that the second needs.
 */
#include "beside.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

enum {
    /* Which of two communicators' calls yields to the other is left to chance. */
    PAIRS_OF_COMMUNICATORS = 8,
    HEAD_START_US = 100000 /* for the first call to take what it can */
};

/* The first call is nonblocking, and the last rank's stream holds it up. */
static void share_banks(const call_t *call, memory_t memory_of_last)
{
    const int last = world_size() - 1;
    MPI_Comm others;
    CHECK_MPI(MPI_Comm_split(MPI_COMM_WORLD, world_rank() == last, 0, &others));
    MPI_Comm all;
    CHECK_MPI(MPI_Comm_dup(MPI_COMM_WORLD, &all));
    scenario_t on_all = scenario_plain(REDUCE, NONBLOCKING, call->count, call->memory);
    scenario_t on_others = scenario_among(last, REDUCE, BLOCKING, call->count, call->memory);
    scenario_set_rank_memory(&on_all, last, memory_of_last);
    trial_t *first = trial_create(&on_all, all, world_rank());
    trial_t *second = world_rank() != last ? trial_create(&on_others, others, world_rank()) : NULL;

    trial_load(first);
    trial_complete(first, PATH_SET(call->path));
    trial_load(first);
    if (second) {
        trial_load(second);
    } else {
        spinner_start(STREAM_LEGACY);
    }
    const path_counts_t before = paths_read();
    trial_start(first);
    for (const double until = MPI_Wtime() + HEAD_START_US * 1e-6; MPI_Wtime() < until;) {
        CHECK_MPI(MPI_Test(&first->request, &(int){0}, MPI_STATUS_IGNORE));
    }
    if (second) {
        trial_start(second);
        paths_expect(&before, call->path, 1);
    }
    CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
    if (second) {
        call_finish(second);
    } else {
        spinner_stop();
    }
    trial_wait(first);
    call_finish(first);
    CHECK_MPI(MPI_Comm_free(&all));
    CHECK_MPI(MPI_Comm_free(&others));
}

/* With shared GPUs, a long reduce wants banks on any memory. */
void test_idle_banks(void)
{
    const call_t pooled = {REDUCE, LARGE_COUNT, MEMORY_POOL, .path = PATH_BANKED};

    share_banks(&pooled, MEMORY_DEVICE);
    share_banks(&(call_t){REDUCE, 2 << 20, MEMORY_DEVICE, .path = PATH_ZERO_COPY}, MEMORY_DEVICE);
    for (int i = 0; i < PAIRS_OF_COMMUNICATORS; i++) {
        share_banks(&pooled, MEMORY_POOL);
        share_banks(&pooled, MEMORY_PINNED);
    }
}

/* The first call is blocking, and of the first two of these. The second is of the last two. */
enum {
    STALLED,
    SHARED,
    LATE
};

/* On all ranks but one, which gets NULL. The call has been made once. */
static trial_t *prepare_without(int absent, form_t form, path_t path)
{
    const scenario_t scenario = scenario_among(2, REDUCE, form, LARGE_COUNT, MEMORY_POOL);
    MPI_Comm comm;
    int rank;

    CHECK_MPI(MPI_Comm_split(MPI_COMM_WORLD, world_rank() == absent ? MPI_UNDEFINED : 0, 0, &comm));
    if (comm == MPI_COMM_NULL) {
        return NULL;
    }
    CHECK_MPI(MPI_Comm_rank(comm, &rank));
    trial_t *trial = trial_create(&scenario, comm, rank);
    trial_load(trial);
    trial_complete(trial, PATH_SET(path));
    trial_load(trial);
    return trial;
}

static void finish(trial_t *trial)
{
    if (trial) {
        MPI_Comm comm = trial->comm;
        call_finish(trial);
        CHECK_MPI(MPI_Comm_free(&comm));
    }
}

static void release_spinner(int signal)
{
    (void)signal;
    spinner_release(); /* NOLINT(bugprone-signal-handler,cert-sig30-c): one atomic store */
}

static void *call_late(void *trial)
{
    usleep(HEAD_START_US);
    trial_start(trial);
    trial_wait(trial);
    return NULL;
}

/* The shared rank starts a nonblocking second call first, and a blocking one in another thread. */
static void share_with_blocking_call(form_t form, path_t path)
{
    CHECK(world_size() == 3);
    trial_t *first = prepare_without(LATE, BLOCKING, path);
    trial_t *second = prepare_without(STALLED, form, path);
    int stalled = getpid();
    pthread_t thread;

    CHECK(signal(SIGUSR1, release_spinner) != SIG_ERR);
    if (world_rank() == STALLED) {
        spinner_start(STREAM_LEGACY);
    }
    CHECK_MPI(MPI_Bcast(&stalled, 1, MPI_INT, STALLED, MPI_COMM_WORLD));
    const path_counts_t before = paths_read();
    if (world_rank() == STALLED) {
        trial_start(first);
        spinner_stop();
    } else if (world_rank() == LATE) {
        call_late(second);
        CHECK(kill(stalled, SIGUSR1) == 0);
    } else if (form == NONBLOCKING) {
        trial_start(second);
        trial_start(first);
        trial_wait(second);
    } else {
        CHECK(pthread_create(&thread, NULL, call_late, second) == 0);
        trial_start(first);
        CHECK(pthread_join(thread, NULL) == 0);
    }
    paths_expect(&before, path, world_rank() == SHARED ? 2 : 1);
    finish(first);
    finish(second);
}

void test_bank_for_request(void)
{
    share_with_blocking_call(NONBLOCKING, PATH_BANKED);
}

void test_bank_for_thread(void)
{
    share_with_blocking_call(BLOCKING, PATH_BANKED);
}

/* Needs coll_gpu_protocol=concurrent. */
void test_channel_for_thread(void)
{
    share_with_blocking_call(BLOCKING, PATH_CONCURRENT);
}
