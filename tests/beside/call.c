#include "call.h"

#include "tests/mpi/check.h"

#include <unistd.h>

const call_t small_sum = {ALLREDUCE, SMALL_COUNT, MEMORY_DEVICE, .path = PATH_ZERO_COPY};
const call_t large_sum = {ALLREDUCE, LARGE_COUNT, MEMORY_DEVICE, .path = PATH_ZERO_COPY};

static const call_t on_one_node[] = {
    {ALLREDUCE, SMALL_COUNT, MEMORY_DEVICE, .path = PATH_ZERO_COPY},
    {ALLTOALL, LARGE_COUNT, MEMORY_DEVICE, .path = PATH_ZERO_COPY},
    {ALLREDUCE, SMALL_COUNT, MEMORY_POOL, .path = PATH_BANKED},
    {ALLGATHER, LARGE_COUNT, MEMORY_POOL, .path = PATH_BANKED},
    {ALLGATHER, SMALL_COUNT, MEMORY_POOL, PATH_BANKED, .shape = SHAPE_INDEXED},
    {ALLREDUCE, SMALL_COUNT, MEMORY_DEVICE, PATH_STAGED, .user_op = true},
    {ALLREDUCE, LARGE_COUNT, MEMORY_DEVICE, PATH_STAGED, .user_op = true},
    {0},
};

/* Each collective's fragments take scratch memory of another size. */
static const call_t across_nodes[] = {
    {BCAST, LARGE_COUNT, MEMORY_DEVICE, .path = PATH_NETWORK},
    {ALLREDUCE, LARGE_COUNT, MEMORY_DEVICE, .path = PATH_NETWORK},
    {GATHER, LARGE_COUNT, MEMORY_DEVICE, .path = PATH_NETWORK},
    {REDUCE_SCATTER_BLOCK, LARGE_COUNT, MEMORY_DEVICE, .path = PATH_NETWORK},
    {ALLTOALL, LARGE_COUNT, MEMORY_DEVICE, .path = PATH_NETWORK},
    {ALLGATHER, LARGE_COUNT, MEMORY_DEVICE, .path = PATH_NETWORK},
    {ALLREDUCE, SMALL_COUNT, MEMORY_DEVICE, .path = PATH_STAGED},
    {0},
};

/* Under coll_gpu_protocol=concurrent. In their other forms they are banked. */
static const call_t on_channels[] = {
    {ALLREDUCE, LARGE_COUNT, MEMORY_POOL, .path = PATH_CONCURRENT},
    {ALLGATHER, SMALL_COUNT, MEMORY_POOL, PATH_CONCURRENT, .shape = SHAPE_INDEXED},
    {0},
};

const call_t *calls_of_job(void)
{
    if (site_of_world().nodes > 1) {
        return across_nodes;
    }
    return site_protocol("allreduce") == PROTOCOL_CONCURRENT ? on_channels : on_one_node;
}

trial_t *call_prepare(const call_t *call, form_t form)
{
    /* Each has other data, so that none passes on what an earlier one left in a bank. */
    static int serial;
    scenario_t scenario = scenario_plain(call->collective, form, call->count, call->memory);

    scenario.seed = 1; /* its indexed types are irregular */
    scenario.fallback = FALLBACK_POSSIBLE;
    if (call->user_op) {
        scenario.op = OP_USER;
        scenario.element = element_of(MPI_UINT64_T);
    }
    for (int rank = 0; rank < scenario.ranks; rank++) {
        scenario.placements[rank][SEND].shape = call->shape;
        scenario.placements[rank][RECEIVE].shape = call->shape;
    }
    check_case("%s", scenario_describe(&scenario));

    scenario.form = BLOCKING; /* so that the trial makes no request */
    trial_t *trial = trial_create(&scenario, MPI_COMM_WORLD, world_rank());
    trial->scenario.form = form;
    trial->round = serial++;
    trial_load(trial);
    CHECK_CUDA(cuCtxSynchronize());
    return trial;
}

void call_make(const call_t *call, trial_t *trial)
{
    const path_counts_t before = paths_read();
    CHECK_MPI(trial_try(trial));
    paths_expect_one(&before, PATH_SET(model_path_in_form(call->path, trial->scenario.form)));
    trial_free_request(trial);
}

void call_finish(trial_t *trial)
{
    trial_verify(trial);
    trial_destroy(trial);
}

void call_beside(const call_t *call, form_t form, stream_kind_t kind)
{
    trial_t *trial = call_prepare(call, form);
    spinner_start(kind);
    call_make(call, trial);
    spinner_stop();
    call_finish(trial);
}

void arrive_late(int rank)
{
    CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
    if (world_rank() == rank) {
        usleep(30000);
    }
}
