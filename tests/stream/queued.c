#include "queued.h"

#include "tests/leaks/spy.h"

#include <dlfcn.h>

enum {
    SWAP_BLOCKS = 32,
    SWAP_THREADS = 256,
    MOMENT_MS = 3
};

queued_t queued_create(const scenario_t *scenario, MPI_Comm comm, int rank, CUstream stream)
{
    queued_t queued = {.trial = trial_create(scenario, comm, rank),
                       .stream = stream,
                       .enqueues = comm_enqueues(comm)};
    for (int i = 0; i < 4; i++) {
        const argument_t *argument = i < 2 ? &queued.trial->send : &queued.trial->receive;
        const buffer_t *buffer = argument->buffers[i % 2];
        if (buffer) {
            queued.may_upload |=
                model_is_irregular(scenario, scenario->placements[rank][i / 2].shape);
            buffer_t *shadow = buffer_acquire(MEMORY_DEVICE, buffer->bytes);
            CHECK_CUDA(cuMemsetD8Async((CUdeviceptr)shadow->data, 0xdd, shadow->bytes, stream));
            queued.buffers[queued.count] = buffer;
            queued.shadows[queued.count++] = shadow;
        }
    }
    queued_load(&queued);
    return queued;
}

queued_t queued_plain(collective_t collective, size_t count, MPI_Comm comm, CUstream stream)
{
    scenario_t scenario = scenario_plain(collective, BLOCKING, count, MEMORY_DEVICE);
    const site_t site = site_of_world();
    scenario_locate(&scenario, &site);
    return queued_create(&scenario, comm, world_rank(), stream);
}

void queued_destroy(queued_t *queued)
{
    for (int i = 0; i < queued->count; i++) {
        buffer_release(queued->shadows[i]);
    }
    trial_destroy(queued->trial);
}

void queued_swap(const queued_t *queued)
{
    for (int i = 0; i < queued->count; i++) {
        char *data = queued->buffers[i]->data;
        uint64_t bytes = queued->buffers[i]->bytes;
        CHECK_CUDA(cuLaunchKernel(swap_kernel, SWAP_BLOCKS, 1, 1, SWAP_THREADS, 1, 1, 0,
                                  queued->stream,
                                  (void *[]){&data, &queued->shadows[i]->data, &bytes}, NULL));
    }
}

static void swap_now(const queued_t *queued)
{
    queued_swap(queued);
    CHECK_CUDA(cuStreamSynchronize(queued->stream));
}

void queued_load(queued_t *queued)
{
    trial_load(queued->trial);
    CHECK_CUDA(cuStreamSynchronize(NULL));
    swap_now(queued);
}

void queued_verify(const queued_t *queued)
{
    swap_now(queued);
    trial_verify(queued->trial);
}

/* The spy sees what is allocated and mapped. Only the simulator also counts loads and waits. */
static unsigned long count_costs(void)
{
    unsigned long (*costly_calls)(void);
    *(void **)&costly_calls = dlsym(RTLD_DEFAULT, "cuSimCostlyCalls");
    return costly_calls ? costly_calls() : (unsigned long)(spy.opens + spy.most_device_bytes);
}

void queued_expect_path(const queued_t *queued, const path_counts_t *before)
{
    const trial_t *trial = queued->trial;
    const path_set_t usual = model_paths(&trial->scenario, trial->rank);

    /* Open MPI's bindings keep some empty calls from all components. */
    paths_expect_one(before, queued->enqueues
                                 ? PATH_SET(PATH_ENQUEUED) | (usual & PATH_SET(PATH_UNCOUNTED))
                                 : usual);
}

void queued_submit(queued_t *queued)
{
    const path_counts_t before = paths_read();
    const unsigned long costs = count_costs();
    queued_swap(queued);
    trial_start(queued->trial);
    queued_swap(queued);
    CHECK(!queued->enqueues || queued->may_upload || count_costs() == costs);
    queued->may_upload = false;
    queued_expect_path(queued, &before);
}

void queued_hold(const queued_t *queued, stream_kind_t kind)
{
    if (queued->enqueues) {
        spinner_launch(kind);
    } else {
        spinner_delay(kind, MOMENT_MS);
    }
}

void queued_release(const queued_t *queued)
{
    if (queued->enqueues) {
        spinner_stop();
    }
    CHECK_CUDA(cuCtxSynchronize());
}

void queued_finish(queued_t queued, stream_kind_t kind)
{
    queued_hold(&queued, kind);
    queued_submit(&queued);
    queued_release(&queued);
    queued_verify(&queued);
    queued_destroy(&queued);
}
