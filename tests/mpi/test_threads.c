/* Calls from several threads, and from threads whose current context is not the buffers'. */
#include "directed.h"

#include <pthread.h>

enum {
    THREADS = 3,
    CALLS_PER_THREAD = 30
};

static CUcontext current_context(void)
{
    CUcontext context;
    CHECK_CUDA(cuCtxGetCurrent(&context));
    return context;
}

typedef struct worker {
    pthread_t thread;
    int number;
    CUcontext context;
    MPI_Comm comm;
    memory_t memory;
    int forms; /* the first so many */
} worker_t;

static void *work(void *argument)
{
    static const collective_t collectives[] = {ALLREDUCE, BCAST, ALLTOALL, REDUCE, ALLGATHER};
    const worker_t *worker = argument;
    CHECK_CUDA(cuCtxSetCurrent(worker->context));
    for (int call = 0; call < CALLS_PER_THREAD; call++) {
        const int step = call + worker->number;
        scenario_t scenario =
            scenario_plain(collectives[step % LENGTH(collectives)], step % worker->forms,
                           step % 7 ? SMALL_COUNT : LARGE_COUNT, worker->memory);
        scenario.seed += call * THREADS + worker->number;
        scenario.root = call % world_size();
        trial_t *trial = trial_create(&scenario, worker->comm, world_rank());
        trial_load(trial);
        trial_start(trial);
        trial_wait(trial);
        CHECK(current_context() == worker->context);
        trial_verify(trial);
        trial_destroy(trial);
    }
    return NULL;
}

static void run_workers(memory_t memory, path_t path)
{
    const bool on_channels = path == PATH_CONCURRENT;
    worker_t workers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (worker_t){.number = i,
                                .context = current_context(),
                                .comm = on_channels ? duplicate_world_with("protocol", "concurrent")
                                                    : duplicate_world(),
                                .memory = memory,
                                .forms = on_channels ? 1 : FORMS};
    }
    const path_counts_t before = paths_read();
    for (int i = 0; i < THREADS; i++) {
        CHECK(pthread_create(&workers[i].thread, NULL, work, &workers[i]) == 0);
    }
    for (int i = 0; i < THREADS; i++) {
        CHECK(pthread_join(workers[i].thread, NULL) == 0);
    }
    paths_expect(&before, path, THREADS * CALLS_PER_THREAD);
    for (int i = 0; i < THREADS; i++) {
        CHECK_MPI(MPI_Comm_free(&workers[i].comm));
    }
}

/* All threads' calls come through one communicator. Long ones outlast several short ones. */
static void *reduce_locally(void *argument)
{
    const worker_t *worker = argument;
    const scenario_t scenario =
        scenario_plain(REDUCE_LOCAL, BLOCKING, worker->number ? 4 : LARGE_COUNT, MEMORY_DEVICE);
    CHECK_CUDA(cuCtxSetCurrent(worker->context));
    trial_t *trial = trial_create(&scenario, MPI_COMM_SELF, 0);
    for (int call = 0; call < 10 * CALLS_PER_THREAD; call++) {
        if (call % CALLS_PER_THREAD == 0) {
            trial_load(trial);
            trial_start(trial);
            trial_verify(trial);
        } else {
            trial_start(trial);
        }
    }
    trial_destroy(trial);
    return NULL;
}

static void reduce_in_threads(void)
{
    worker_t workers[THREADS];
    const path_counts_t before = paths_read();
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (worker_t){.number = i, .context = current_context()};
        CHECK(pthread_create(&workers[i].thread, NULL, reduce_locally, &workers[i]) == 0);
    }
    for (int i = 0; i < THREADS; i++) {
        CHECK(pthread_join(workers[i].thread, NULL) == 0);
    }
    paths_expect(&before, PATH_ZERO_COPY, THREADS * 10 * CALLS_PER_THREAD);
}

void test_concurrent_threads(void)
{
    reduce_in_threads();
    run_workers(MEMORY_DEVICE, PATH_ZERO_COPY);
    run_workers(MEMORY_POOL, PATH_BANKED);
}

/* The calls reach the processes' one channel each in any order. */
void test_threads_on_channels(void)
{
    run_workers(MEMORY_POOL, PATH_CONCURRENT);
}

static void *call_without_context(void *trial)
{
    CHECK(current_context() == NULL);
    trial_start(trial);
    CHECK(current_context() == NULL);
    trial_wait(trial);
    CHECK(current_context() == NULL);
    return NULL;
}

static void call_from_new_thread(trial_t *trial)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, call_without_context, trial) == 0);
    CHECK(pthread_join(thread, NULL) == 0);
}

/* Runs an allreduce in each form on each path, leaving the call itself to `call`. */
static void on_every_path(void (*call)(trial_t *trial), memory_t last_memory)
{
    const site_t site = site_of_world();
    for (form_t form = 0; form < FORMS; form++) {
        for (memory_t memory = 0; memory <= last_memory; memory++) {
            /* With no kernel, with one, and for managed memory with too much for the CPU. */
            for (int kind = 0; kind < (memory == MEMORY_MANAGED ? 3 : 2); kind++) {
                scenario_t scenario =
                    scenario_plain(ALLREDUCE, form, kind == 2 ? LARGE_COUNT : SMALL_COUNT, memory);
                scenario.element = element_of(kind == 0 ? MPI_LONG_DOUBLE : MPI_INT);
                scenario_locate(&scenario, &site);
                check_case("%s", scenario_describe(&scenario));
                trial_t *trial = trial_create(&scenario, MPI_COMM_WORLD, world_rank());
                trial_load(trial);
                const path_counts_t before = paths_read();
                call(trial);
                paths_expect_one(&before, model_paths(&scenario, world_rank()));
                trial_verify(trial);
                trial_destroy(trial);
            }
        }
    }
}

void test_no_current_context(void)
{
    on_every_path(call_from_new_thread, MEMORY_MANAGED);
}

static CUcontext foreign;

static void call_in_foreign_context(trial_t *trial)
{
    CUcontext own = current_context();
    CUcontext popped;
    CHECK_CUDA(cuCtxPushCurrent(foreign));
    trial_start(trial);
    CHECK(current_context() == foreign);
    trial_wait(trial);
    CHECK_CUDA(cuCtxPopCurrent(&popped));
    CHECK(popped == foreign && current_context() == own);
}

/* The whole stack of contexts is left as it was. Only cuMemAlloc memory names its own context. */
void test_foreign_context(void)
{
    foreign = gpu_push_new_context();
    CHECK_CUDA(cuCtxPopCurrent(&foreign));
    on_every_path(call_in_foreign_context, MEMORY_DEVICE);
    CHECK_CUDA(cuCtxDestroy(foreign));
}

/*
 * Pool memory joins the context of the other buffer, though that is neither primary nor current.
 * The context is then destroyed, with what the component holds in it, before MPI_Finalize.
 */
void test_own_context(void)
{
    buffer_free_unused();
    CUcontext own = gpu_push_new_context();
    scenario_t scenario = scenario_plain(ALLREDUCE, BLOCKING, LARGE_COUNT, MEMORY_DEVICE);
    scenario.placements[0][RECEIVE].memory = MEMORY_POOL;
    trial_t *trial = trial_create(&scenario, MPI_COMM_WORLD, world_rank());
    trial_load(trial);

    CHECK_CUDA(cuCtxPopCurrent(&own));
    const path_counts_t before = paths_read();
    trial_start(trial);
    paths_expect(&before, PATH_BANKED, 1);
    CHECK_CUDA(cuCtxPushCurrent(own));

    trial_verify(trial);
    trial_destroy(trial);
    buffer_free_unused();
    CHECK_CUDA(cuCtxDestroy(own));
}
