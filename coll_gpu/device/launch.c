#include "coll_gpu/device/launch.h"

#include "coll_gpu/device/table.h"
#include "coll_gpu/util.h"

#include <string.h>

/*
 * Short-lived blocks keep the accesses in step, which DRAM likes. A grid that just fills the card,
 * and loops, is quicker only on data that fits the cache.
 */
#define MOST_WAVES 512
#define LEAST_BLOCK_BYTES 30000 /* read and written, to pay for the block's start and fence */

#define LONGEST_SHALLOW_WINDOW 2048

_Static_assert(COLL_GPU_KERNEL_direct_copy == 0, "a family's first kernel is its offset");

static bool is_plain_copy(coll_gpu_arithmetic_t arithmetic)
{
    return coll_gpu_kernel_in_family(arithmetic) == COLL_GPU_KERNEL_direct_copy;
}

/* Tiles stay shallow, which spreads the work, until they fill half of the card. */
static bool is_shallow(const coll_gpu_launch_t *launch, int id)
{
    return launch->bin == COLL_GPU_SMALL || coll_gpu_kernel_is_shallow(id) ||
           launch->encoder.batch.tiles <= launch->context->kernel[id].resident_blocks / 2;
}

static int choose_kernel(const coll_gpu_launch_t *launch, unsigned slots)
{
    int set = coll_gpu_kernel_set(launch->policy);
    bool brief = slots <= COLL_GPU_BRIEF_SLOTS;
    coll_gpu_arithmetic_t arithmetic = launch->arithmetic;
    int kernel = coll_gpu_kernel_in_family(arithmetic);

    if (set != COLL_GPU_DEFAULT_SET) {
        return coll_gpu_first_kernel(set) + !is_plain_copy(arithmetic);
    }
    if (launch->encoder.lanes_merge) {
        return brief ? COLL_GPU_KERNEL_brief_merge : COLL_GPU_KERNEL_direct_merge;
    }
    if (launch->encoder.batch.shots.packets) {
        return !brief ? COLL_GPU_KERNEL_packets_wide
                      : COLL_GPU_KERNEL_packets_sum_float + (kernel > 0 ? kernel - 1 : 0);
    }
    if (coll_gpu_encoder_is_concurrent(&launch->encoder)) {
        bool shallow = launch->encoder.batch.shots.window <= LONGEST_SHALLOW_WINDOW;

        return kernel + (!brief    ? COLL_GPU_KERNEL_concurrent_copy
                         : shallow ? COLL_GPU_KERNEL_small_concurrent_copy
                                   : COLL_GPU_KERNEL_brief_concurrent_copy);
    }
    if (!brief) {
        return kernel;
    }
    if (!is_shallow(launch, kernel)) {
        return kernel + COLL_GPU_KERNEL_brief_copy;
    }
    return kernel +
           (slots <= COLL_GPU_TINY_SLOTS ? COLL_GPU_KERNEL_tiny_copy : COLL_GPU_KERNEL_small_copy);
}

static unsigned choose_grid(coll_gpu_launch_t *launch, int id)
{
    unsigned resident = launch->context->kernel[id].resident_blocks;
    unsigned deepest =
        is_plain_copy(launch->arithmetic) ? COLL_GPU_COPY_DEPTH : COLL_GPU_REDUCE_DEPTH;
    unsigned tiles = launch->encoder.batch.tiles;
    /* The other mappings are for blocks that take several tiles. */
    bool persistent = launch->policy.mapping != COLL_GPU_STRIP_MINE;

    if (launch->bin == COLL_GPU_SMALL) {
        return persistent ? coll_gpu_min(tiles, resident) : tiles;
    }
    for (unsigned depth = 2; !is_shallow(launch, id) && depth <= deepest; depth *= 2) {
        tiles = coll_gpu_encode_tiles(&launch->encoder, depth);
    }
    uint64_t footprint = launch->encoder.footprint;
    if (persistent || footprint <= (uint64_t)launch->context->cache_bytes) {
        return coll_gpu_min(tiles, resident);
    }

    uint64_t tiles_per_block = coll_gpu_divide_up(LEAST_BLOCK_BYTES * (uint64_t)tiles, footprint);
    return coll_gpu_min(coll_gpu_divide_up(tiles, tiles_per_block),
                        (uint64_t)MOST_WAVES * resident);
}

void coll_gpu_launch_begin(coll_gpu_launch_t *launch, coll_gpu_context_t *context,
                           coll_gpu_arithmetic_t arithmetic, coll_gpu_bin_t bin,
                           coll_gpu_policy_t policy)
{
    memset(launch, 0, offsetof(coll_gpu_launch_t, encoder)); /* the rest is kilobytes */
    launch->context = context;
    launch->arithmetic = arithmetic;
    launch->policy = policy;
    if (coll_gpu_element_widens(arithmetic.element)) { /* only the default module can */
        launch->policy.strategy = COLL_GPU_DIRECT;
        launch->policy.mapping = COLL_GPU_STRIP_MINE;
    }
    launch->bin = bin;
    launch->result = COLL_GPU_DONE;
    launch->stream = context != NULL ? context->stream : NULL;
    launch->copier.targets = 0;
    coll_gpu_encode_begin(&launch->encoder, arithmetic);
}

/* Whether work may go on the stream now. A held launch that needs this is spoiled. */
static bool may_queue(coll_gpu_launch_t *launch)
{
    if (launch->held && launch->result == COLL_GPU_DONE) {
        launch->result = COLL_GPU_IN_PROGRESS;
    }
    return launch->result == COLL_GPU_DONE;
}

/*
 * Processes share no multiprocessor, so where they share a GPU a block may fill one. Elsewhere it
 * leaves room for the application's kernels.
 */
static unsigned choose_threads(coll_gpu_launch_t *launch)
{
    unsigned most = launch->context->sharers > 1 ? COLL_GPU_MOST_THREADS : COLL_GPU_THREADS;
    unsigned warps = launch->encoder.batch.shots.packets
                         ? coll_gpu_encode_packet_warps(&launch->encoder)
                         : coll_gpu_encode_warps(&launch->encoder, most / COLL_GPU_WARP);

    return coll_gpu_min(most, coll_gpu_max(warps, 1) * COLL_GPU_WARP);
}

static bool has_early_kernel(const coll_gpu_launch_t *launch)
{
    return launch->early != NULL && launch->early->context != NULL;
}

/* An early kernel is ahead of the launch's other work, so it serves only a launch of one batch. */
static bool deliver(coll_gpu_launch_t *launch, unsigned slots)
{
    coll_gpu_early_t *early = launch->early;
    coll_gpu_batch_t *batch = &launch->encoder.batch;

    if (!has_early_kernel(launch)) {
        return false;
    }
    batch->counter = coll_gpu_stream_index(launch->context, launch->context->mailbox_stream);
    if (batch->flag == 0 || launch->queued ||
        coll_gpu_kernel_set(launch->policy) != COLL_GPU_DEFAULT_SET ||
        !coll_gpu_early_deliver(early, &launch->encoder, slots)) {
        coll_gpu_early_dismiss(early);
        return false;
    }
    launch->stream = launch->context->mailbox_stream;
    return true;
}

static coll_gpu_status_t launch_batch(coll_gpu_launch_t *launch)
{
    coll_gpu_batch_t *batch = &launch->encoder.batch;
    unsigned slots = coll_gpu_encode_pack(&launch->encoder);
    bool concurrent = coll_gpu_encoder_is_concurrent(&launch->encoder);
    unsigned threads = COLL_GPU_THREADS;

    COLL_GPU_TRY(coll_gpu_context_need_kernels(launch->context, launch->policy));
    if (concurrent) {
        threads = choose_threads(launch);
    } else {
        coll_gpu_encode_tiles(&launch->encoder, 1);
        coll_gpu_encode_streams(&launch->encoder, (uint64_t)launch->context->cache_bytes);
    }
    batch->spans_gpus = launch->spans_gpus;
    batch->mapping = launch->policy.mapping;
    if (deliver(launch, slots)) {
        return COLL_GPU_DONE;
    }
    int id = choose_kernel(launch, slots);
    batch->counter = coll_gpu_stream_index(launch->context, launch->stream);
    unsigned blocks = concurrent ? launch->blocks : choose_grid(launch, id);
    id = coll_gpu_kernel_for(id, launch->arithmetic.element);
    if (batch->shots.enqueued) {
        return coll_gpu_kernel_enqueue(launch->context, id, blocks, threads, batch, launch->stream,
                                       launch->capturing);
    }
    COLL_GPU_TRY(coll_gpu_kernel_arm(launch->context, id, blocks, threads, batch, launch->stream));
    return launch->armed ? COLL_GPU_DONE : coll_gpu_kernel_launch(launch->context, launch->stream);
}

/* A concurrent kernel with no moves still has its flags to raise. */
static bool has_batch(const coll_gpu_launch_t *launch)
{
    return launch->encoder.batch.moves > 0 || coll_gpu_encoder_is_concurrent(&launch->encoder);
}

void coll_gpu_launch_fence(coll_gpu_launch_t *launch)
{
    coll_gpu_copier_flush(launch);
    if (has_batch(launch) && may_queue(launch)) {
        launch->result = launch->armed ? coll_gpu_kernel_launch(launch->context, launch->stream)
                                       : launch_batch(launch);
        launch->queued = true;
    }
    coll_gpu_encode_begin(&launch->encoder, launch->arithmetic);
}

static void add_to_batch(coll_gpu_launch_t *launch, const coll_gpu_transfer_t *transfer)
{
    launch->used_kernel = true;
    while (!coll_gpu_encode_transfer(&launch->encoder, transfer)) {
        coll_gpu_launch_fence(launch);
    }
}

/* Only copies are strided, and only a copy to many ranks can be too wide for one batch. */
static void add_strided(coll_gpu_launch_t *launch, const coll_gpu_transfer_t *transfer)
{
    coll_gpu_transfer_t part = *transfer;

    for (int i = 0; i < transfer->sources + transfer->targets; i++) {
        const coll_gpu_operand_t *operand = coll_gpu_transfer_operand(transfer, i);

        if (operand->pattern != NULL && operand->pattern->table != NULL &&
            operand->mapped_runs == 0 && launch->result == COLL_GPU_DONE) {
            launch->result = coll_gpu_table_upload(operand->pattern->table, launch->context);
        }
    }
    for (int done = 0; done < transfer->targets; done += part.targets) {
        part.target = transfer->target + done;
        part.targets = (int)coll_gpu_min(transfer->targets - done,
                                         COLL_GPU_MAX_STRIDED_OPERANDS - transfer->sources);
        add_to_batch(launch, &part);
        if (launch->policy.coalesce && is_plain_copy(launch->arithmetic)) {
            coll_gpu_encode_merge_lanes(&launch->encoder, &part);
        }
    }
}

void coll_gpu_launch_add(coll_gpu_launch_t *launch, const coll_gpu_transfer_t *transfer)
{
    if (launch->result != COLL_GPU_DONE) {
        return;
    }
    if (coll_gpu_transfer_is_strided(transfer)) {
        add_strided(launch, transfer);
    } else if (launch->policy.strategy == COLL_GPU_ENGINE && is_plain_copy(launch->arithmetic) &&
               transfer->sources == 1) {
        if (may_queue(launch)) {
            coll_gpu_copier_add(launch, transfer);
        }
    } else if (!launch->policy.coalesce || !coll_gpu_encode_extend(&launch->encoder, transfer)) {
        add_to_batch(launch, transfer);
    }
}

void coll_gpu_launch_copy(coll_gpu_launch_t *launch, const coll_gpu_operand_t *source,
                          const coll_gpu_operand_t *target, uint64_t bytes)
{
    if (launch->policy.strategy != COLL_GPU_ENGINE && source->pattern == NULL &&
        target->pattern == NULL &&
        coll_gpu_encode_words(&launch->encoder, coll_gpu_operand_start(source),
                              coll_gpu_operand_start(target), bytes)) {
        launch->used_kernel = true;
        return;
    }
    coll_gpu_launch_add(launch, &(coll_gpu_transfer_t){COLL_GPU_FAN, bytes, 1, 1, source, target});
}

coll_gpu_policy_t coll_gpu_launch_policy(const coll_gpu_launch_t *launch)
{
    coll_gpu_policy_t policy = launch->policy;

    if (policy.strategy == COLL_GPU_ENGINE &&
        (launch->used_kernel || !is_plain_copy(launch->arithmetic))) {
        policy.strategy = COLL_GPU_DIRECT;
    }
    return policy;
}

void coll_gpu_launch_arm(coll_gpu_launch_t *launch, const coll_gpu_signal_t *flag,
                         uint64_t sequence)
{
    /* An early kernel would begin as soon as it had the batch. */
    if (launch->result == COLL_GPU_DONE && has_batch(launch) && !has_early_kernel(launch)) {
        launch->encoder.batch.flag = flag->device;
        launch->encoder.batch.sequence = sequence;
        launch->armed = true;
        launch->result = launch_batch(launch);
    }
}

coll_gpu_status_t coll_gpu_launch_end(coll_gpu_launch_t *launch, const coll_gpu_signal_t *flag,
                                      uint64_t sequence)
{
    coll_gpu_copier_flush(launch);
    if (has_batch(launch)) {
        launch->encoder.batch.flag = flag != NULL ? flag->device : 0;
        launch->encoder.batch.sequence = sequence;
        coll_gpu_launch_fence(launch);
    } else if (flag != NULL && launch->result == COLL_GPU_DONE) {
        if (launch->queued) {
            /* By default this fences the stream's earlier writes, as a kernel does its own. */
            launch->result = CU_CALL(cuStreamWriteValue64, launch->stream, flag->device, sequence,
                                     CU_STREAM_WRITE_VALUE_DEFAULT);
        } else {
            atomic_store_explicit(flag->host, sequence, memory_order_release);
        }
    }
    /* Its leaving would pass for a launch that has yet to be made. */
    if (launch->early != NULL && !launch->early->delivered) {
        coll_gpu_early_dismiss(launch->early);
    }
    if (launch->result != COLL_GPU_DONE) {
        /* The caller will give the buffers back, so nothing may still be touching them. */
        CU_CALL(cuStreamSynchronize, launch->stream);
    }
    return launch->result;
}
