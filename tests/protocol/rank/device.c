/*
 * Stands in for coll_gpu/device/. All streams are the GPU's one queue, and an event is a place in
 * it.
 */
#include "rank.h"

#define OWN_STREAM ((coll_gpu_stream_t)1)
#define BLOCKING_STREAM ((coll_gpu_stream_t)2)

coll_gpu_context_t fake_context = {
    .stream = OWN_STREAM, .blocking_stream = BLOCKING_STREAM, .kernels_tried = ~0U};

/* Counts of kernels. */
static uint64_t queued;
static uint64_t queued_by_application; /* up to its last one */
static uint64_t seen_ended;

static void enqueue(const kernel_t *kernel)
{
    gpu_t *gpu = &shared->gpu[self];

    gpu->queue[queued % QUEUE] = *kernel;
    release(&gpu->queued, ++queued);
}

void fill_on_default_stream(void)
{
    enqueue(&(kernel_t){.call = current->index});
    queued_by_application = queued;
}

static coll_gpu_status_t has_ended(uint64_t kernels)
{
    if (seen_ended < kernels && acquire(&shared->gpu[self].ended) >= kernels) {
        seen_ended = kernels;
    }
    return seen_ended >= kernels ? COLL_GPU_DONE : COLL_GPU_IN_PROGRESS;
}

const char *coll_gpu_driver_error(coll_gpu_status_t status)
{
    (void)status;
    return "as the scenario says";
}

coll_gpu_status_t coll_gpu_context_find(coll_gpu_context_handle_t handle, int device,
                                        coll_gpu_context_t **context)
{
    (void)handle, (void)device;
    *context = &fake_context;
    return COLL_GPU_DONE;
}

coll_gpu_scope_t coll_gpu_context_enter(coll_gpu_context_handle_t handle)
{
    (void)handle;
    return (coll_gpu_scope_t){0};
}

void coll_gpu_context_leave(coll_gpu_scope_t scope)
{
    (void)scope;
}

coll_gpu_status_t coll_gpu_context_need_stream(coll_gpu_context_t *context)
{
    (void)context;
    return COLL_GPU_DONE;
}

coll_gpu_status_t coll_gpu_context_load(coll_gpu_context_t *context, unsigned kernel_sets)
{
    (void)context, (void)kernel_sets;
    return COLL_GPU_DONE;
}

coll_gpu_status_t coll_gpu_event_record(coll_gpu_context_t *context, coll_gpu_stream_t stream,
                                        coll_gpu_event_t *event)
{
    /* A launch on the blocking stream is at the front, or waits for the application's kernel. */
    bool marks = stream == context->blocking_stream && !current->request->task.work.launched;

    *event = (coll_gpu_event_t)(uintptr_t)(1 + (marks ? queued_by_application : queued));
    return COLL_GPU_DONE;
}

coll_gpu_status_t coll_gpu_event_query(coll_gpu_event_t event)
{
    return has_ended((uintptr_t)event - 1);
}

void coll_gpu_event_release(coll_gpu_context_t *context, coll_gpu_event_t *event)
{
    (void)context;
    *event = NULL;
}

coll_gpu_status_t coll_gpu_stream_query(coll_gpu_stream_t stream)
{
    (void)stream;
    return has_ended(queued);
}

coll_gpu_status_t coll_gpu_stream_await(coll_gpu_stream_t stream, coll_gpu_event_t event)
{
    (void)stream, (void)event;
    return COLL_GPU_DONE;
}

/* Host copies are pageable here, so this ends before it returns. */
coll_gpu_status_t coll_gpu_stream_copy(coll_gpu_stream_t stream, uint64_t to, uint64_t from,
                                       size_t bytes)
{
    (void)stream;
    for (size_t i = 0; i < bytes; i += UNIT) {
        payload_write(current->index, to + i, payload_read(current->index, from + i));
    }
    return COLL_GPU_DONE;
}

/* The kernel is queued only with its moves, so this shows no more than who leads. */
coll_gpu_status_t coll_gpu_early_launch(coll_gpu_early_t *early, coll_gpu_context_t *context,
                                        coll_gpu_stream_t stream, coll_gpu_arithmetic_t arithmetic,
                                        unsigned blocks)
{
    (void)early, (void)context, (void)stream, (void)arithmetic, (void)blocks;
    require(!shared->launched_early[current->index], "two ranks launch early");
    shared->launched_early[current->index] = true;
    return COLL_GPU_DONE;
}

void coll_gpu_launch_begin(coll_gpu_launch_t *launch, coll_gpu_context_t *context,
                           coll_gpu_arithmetic_t arithmetic, coll_gpu_bin_t bin,
                           coll_gpu_policy_t policy)
{
    *launch = (coll_gpu_launch_t){.context = context,
                                  .arithmetic = arithmetic,
                                  .bin = bin,
                                  .stream = OWN_STREAM,
                                  .policy = policy,
                                  .result = COLL_GPU_DONE};
    memset(&current->kernel, 0, sizeof current->kernel);
    current->kernel.call = current->index;
}

void coll_gpu_launch_add(coll_gpu_launch_t *launch, const coll_gpu_transfer_t *transfer)
{
    kernel_t *kernel = &current->kernel;
    int i = kernel->moves++;

    if (i == KERNEL_MOVES) {
        give_up("a kernel has too many moves");
    }
    kernel->move[i].units = (int)(transfer->bytes / UNIT);
    kernel->move[i].sources = transfer->sources;
    kernel->move[i].operands = transfer->sources + transfer->targets;
    for (int k = 0; k < kernel->move[i].operands; k++) {
        kernel->move[i].address[k] = coll_gpu_operand_start(
            k < transfer->sources ? &transfer->source[k]
                                  : &transfer->target[k - transfer->sources]);
    }
    launch->used_kernel |= launch->policy.strategy != COLL_GPU_ENGINE || transfer->sources > 1;
    launch->queued = !launch->used_kernel;
}

void coll_gpu_launch_copy(coll_gpu_launch_t *launch, const coll_gpu_operand_t *source,
                          const coll_gpu_operand_t *target, uint64_t bytes)
{
    coll_gpu_launch_add(launch, &(coll_gpu_transfer_t){COLL_GPU_FAN, bytes, 1, 1, source, target});
}

/* A fake kernel needs none of the moves. */
void coll_gpu_executor_encode_shots(coll_gpu_executor_t *executor, coll_gpu_shots_t shots,
                                    const coll_gpu_channel_t *channel)
{
    (void)executor;
    current->kernel.shots = shots;
    memcpy(current->kernel.channel, channel, shots.ranks * sizeof *channel);
}

/* A kernel makes its moves in order. */
void coll_gpu_launch_fence(coll_gpu_launch_t *launch)
{
    (void)launch;
}

/* It has no arguments to set, either. */
void coll_gpu_launch_arm(coll_gpu_launch_t *launch, const coll_gpu_signal_t *flag,
                         uint64_t sequence)
{
    (void)launch;
    (void)flag;
    (void)sequence;
}

coll_gpu_status_t coll_gpu_launch_end(coll_gpu_launch_t *launch, const coll_gpu_signal_t *flag,
                                      uint64_t sequence)
{
    kernel_t *kernel = &current->kernel;

    if (is_among(current->call->failing)) {
        return COLL_GPU_FAILED;
    }
    kernel->flag = flag != NULL ? (uint64_t *)(uintptr_t)flag->device : NULL;
    kernel->sequence = sequence;
    if (kernel->moves > 0 || kernel->shots.ranks > 0) {
        launch->queued = true;
        enqueue(kernel);
    } else if (flag != NULL) {
        release(kernel->flag, sequence);
    }
    return COLL_GPU_DONE;
}
