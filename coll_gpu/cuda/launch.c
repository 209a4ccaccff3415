#include "coll_gpu/cuda/launch.h"

#include "coll_gpu/cuda/table.h"
#include "coll_gpu/util.h"

/*
 * Short-lived blocks keep the accesses in step, which DRAM likes. A grid that just fills the card,
 * and loops, is quicker only on data that fits the cache.
 */
#define MOST_WAVES 512
#define LEAST_BLOCK_BYTES 30000 /* read and written, to pay for the block's start and fence */

#define LONG_UPLOAD 65536

static bool is_plain_copy(coll_gpu_arithmetic_t arithmetic)
{
    return arithmetic.op == COLL_GPU_COPY && arithmetic.element == COLL_GPU_UINT8;
}

static const coll_gpu_kernel_t *choose_kernel(const coll_gpu_launch_t *launch, unsigned slots)
{
    coll_gpu_arithmetic_t arithmetic = launch->arithmetic;
    int kernel = COLL_GPU_KERNEL_direct_reduce;

    if (is_plain_copy(arithmetic)) {
        kernel = COLL_GPU_KERNEL_direct_copy;
    } else if (arithmetic.op == COLL_GPU_SUM && arithmetic.element == COLL_GPU_FLOAT) {
        kernel = COLL_GPU_KERNEL_direct_sum_float;
    } else if (arithmetic.op == COLL_GPU_SUM && arithmetic.element == COLL_GPU_DOUBLE) {
        kernel = COLL_GPU_KERNEL_direct_sum_double;
    }
    if (launch->policy.strategy == COLL_GPU_SINGLE_ELECTED) {
        kernel += COLL_GPU_KERNEL_single_elected_copy - COLL_GPU_KERNEL_direct_copy;
    } else if (slots <= COLL_GPU_BRIEF_SLOTS) {
        kernel += (launch->bin == COLL_GPU_SMALL ? COLL_GPU_KERNEL_small_copy
                                                 : COLL_GPU_KERNEL_brief_copy) -
                  COLL_GPU_KERNEL_direct_copy;
    }
    return &launch->context->kernel[kernel];
}

/* Tiles stay shallow, which spreads the work, until they fill half of the card. */
static unsigned choose_grid(coll_gpu_launch_t *launch, const coll_gpu_kernel_t *kernel)
{
    unsigned deepest =
        is_plain_copy(launch->arithmetic) ? COLL_GPU_COPY_DEPTH : COLL_GPU_REDUCE_DEPTH;
    unsigned tiles = coll_gpu_encode_tiles(&launch->encoder, 1);

    if (launch->bin == COLL_GPU_SMALL) {
        return tiles;
    }
    for (unsigned depth = 2; tiles > kernel->resident_blocks / 2 && depth <= deepest; depth *= 2) {
        tiles = coll_gpu_encode_tiles(&launch->encoder, depth);
    }
    uint64_t footprint = launch->encoder.footprint;
    if (footprint <= (uint64_t)launch->context->cache_bytes) {
        return coll_gpu_min(tiles, kernel->resident_blocks);
    }

    uint64_t tiles_per_block = coll_gpu_divide_up(LEAST_BLOCK_BYTES * (uint64_t)tiles, footprint);
    return coll_gpu_min(coll_gpu_divide_up(tiles, tiles_per_block),
                        (uint64_t)MOST_WAVES * kernel->resident_blocks);
}

void coll_gpu_launch_begin(coll_gpu_launch_t *launch, coll_gpu_context_t *context,
                           coll_gpu_arithmetic_t arithmetic, coll_gpu_bin_t bin,
                           coll_gpu_policy_t policy)
{
    launch->context = context;
    launch->arithmetic = arithmetic;
    launch->policy = policy;
    launch->bin = bin;
    launch->result = CUDA_SUCCESS;
    launch->stream = context != NULL ? context->stream : NULL;
    launch->spans_gpus = false;
    launch->from_host = false;
    launch->held = false;
    launch->queued = false;
    launch->used_kernel = false;
    coll_gpu_encode_begin(&launch->encoder, arithmetic);
}

/* Whether work may go on the stream now. A held launch that needs this is spoiled. */
static bool may_queue(coll_gpu_launch_t *launch)
{
    if (launch->held && launch->result == CUDA_SUCCESS) {
        launch->result = CUDA_ERROR_NOT_READY;
    }
    return launch->result == CUDA_SUCCESS;
}

void coll_gpu_launch_fence(coll_gpu_launch_t *launch)
{
    if (launch->encoder.batch.moves > 0 && may_queue(launch)) {
        const coll_gpu_kernel_t *kernel =
            choose_kernel(launch, coll_gpu_encode_pack(&launch->encoder));
        void *arguments[] = {&launch->encoder.batch};

        launch->encoder.batch.spans_gpus = launch->spans_gpus;
        launch->encoder.batch.counter = launch->stream == CU_STREAM_LEGACY;
        launch->result = coll_gpu_cuda.cuLaunchKernel(kernel->function, choose_grid(launch, kernel),
                                                      1, 1, COLL_GPU_THREADS, 1, 1, 0,
                                                      launch->stream, arguments, NULL);
        launch->queued = true;
    }
    coll_gpu_encode_begin(&launch->encoder, launch->arithmetic);
}

static CUresult copy_halves(CUstream stream, uint64_t to, uint64_t from, size_t half)
{
    CUDA_MEMCPY2D rows = {.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                          .srcDevice = from,
                          .srcPitch = half,
                          .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                          .dstDevice = to,
                          .dstPitch = half,
                          .WidthInBytes = half,
                          .Height = 2};

    return coll_gpu_cuda.cuMemcpy2DAsync(&rows, stream);
}

/*
 * The driver does a short copy from the host in the context's turn on the GPU, as it would a
 * kernel. A copy of two rows it leaves to the copy engine, which serves all processes at once.
 */
static CUresult upload(CUstream stream, uint64_t to, uint64_t from, size_t bytes)
{
    CUresult result = copy_halves(stream, to, from, bytes / 2);

    return result != CUDA_SUCCESS || bytes % 2 == 0
               ? result
               : copy_halves(stream, to + bytes - 2, from + bytes - 2, 1);
}

static CUresult copy_by_engine(const coll_gpu_launch_t *launch, const coll_gpu_transfer_t *transfer)
{
    uint64_t from = transfer->source[0].address + transfer->source[0].skip;
    size_t bytes = transfer->bytes;
    bool short_upload = launch->from_host && 1 < bytes && bytes < LONG_UPLOAD;
    CUresult result = CUDA_SUCCESS;

    for (int i = 0; i < transfer->targets && result == CUDA_SUCCESS; i++) {
        uint64_t to = transfer->target[i].address + transfer->target[i].skip;

        result = short_upload ? upload(launch->stream, to, from, bytes)
                              : coll_gpu_cuda.cuMemcpyAsync(to, from, bytes, launch->stream);
    }
    return result;
}

static void need_tables(coll_gpu_launch_t *launch, const coll_gpu_operand_t *operand, int count)
{
    for (int i = 0; i < count && launch->result == CUDA_SUCCESS; i++) {
        if (operand[i].pattern != NULL && operand[i].pattern->table != NULL) {
            launch->result = coll_gpu_table_upload(operand[i].pattern->table, launch->context);
        }
    }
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

    need_tables(launch, transfer->source, transfer->sources);
    need_tables(launch, transfer->target, transfer->targets);
    for (int done = 0; done < transfer->targets; done += part.targets) {
        part.target = transfer->target + done;
        part.targets = (int)coll_gpu_min(transfer->targets - done,
                                         COLL_GPU_MAX_STRIDED_OPERANDS - transfer->sources);
        add_to_batch(launch, &part);
    }
}

void coll_gpu_launch_add(coll_gpu_launch_t *launch, const coll_gpu_transfer_t *transfer)
{
    if (launch->result != CUDA_SUCCESS) {
        return;
    }
    if (coll_gpu_transfer_is_strided(transfer)) {
        add_strided(launch, transfer);
    } else if (launch->policy.strategy == COLL_GPU_ENGINE && is_plain_copy(launch->arithmetic) &&
               transfer->sources == 1) {
        if (may_queue(launch)) {
            launch->result = copy_by_engine(launch, transfer);
            launch->queued = true;
        }
    } else {
        add_to_batch(launch, transfer);
    }
}

void coll_gpu_launch_copy(coll_gpu_launch_t *launch, coll_gpu_operand_t source,
                          coll_gpu_operand_t target, uint64_t bytes)
{
    coll_gpu_launch_add(launch,
                        &(coll_gpu_transfer_t){COLL_GPU_FAN, bytes, 1, 1, &source, &target});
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

CUresult coll_gpu_launch_end(coll_gpu_launch_t *launch, const coll_gpu_flag_t *flag, uint64_t stamp)
{
    if (launch->encoder.batch.moves > 0) {
        launch->encoder.batch.flag = flag != NULL ? flag->device : 0;
        launch->encoder.batch.stamp = stamp;
        coll_gpu_launch_fence(launch);
    } else if (flag != NULL && launch->result == CUDA_SUCCESS) {
        if (launch->queued) {
            /* By default this fences the stream's earlier writes, as a kernel does its own. */
            launch->result = coll_gpu_cuda.cuStreamWriteValue64(launch->stream, flag->device, stamp,
                                                                CU_STREAM_WRITE_VALUE_DEFAULT);
        } else {
            atomic_store_explicit(flag->host, stamp, memory_order_release);
        }
    }
    if (launch->result != CUDA_SUCCESS) {
        /* The caller will give the buffers back, so nothing may still be touching them. */
        coll_gpu_cuda.cuStreamSynchronize(launch->stream);
    }
    return launch->result;
}
