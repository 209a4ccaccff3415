#include "tests/kernels/rig.h"

#include "coll_gpu/util.h"
#include "tests/kernels/reference.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define ARENA_BYTES (128 * COLL_GPU_MIB)
#define GUARD 256
#define MOST_TRANSFERS 128
#define CU(call) RIG_EXPECT((call) == CUDA_SUCCESS)

#define X(constant, name) #name,
static const char *const strategies[] = {COLL_GPU_STRATEGIES(X)};
static const char *const mappings[] = {COLL_GPU_GRID_MAPPINGS(X)};
#undef X

static coll_gpu_context_t *context;
static CUdeviceptr arena;
static unsigned char *before, *expected, *found;
static coll_gpu_signal_t flag;
static uint64_t sequence;

static rig_case_t current;
static char title[200] = "set-up";
static uint64_t used;
static int transfers;
static coll_gpu_transfer_t transfer[MOST_TRANSFERS];
static coll_gpu_operand_t operands[MOST_TRANSFERS][RIG_MOST_OPERANDS];

static coll_gpu_driver_t driver;
static rig_seen_t seen;
static int loaded;
static struct {
    CUfunction function;
    const char *name;
} kernel[COLL_GPU_KERNEL_COUNT];

void rig_fail(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: expected %s\n    in case: %s\n", file, line, condition, title);
    fprintf(stderr, "    with %s, %s, coalesce %d, bin %d, element %d, op %d\n",
            strategies[current.policy.strategy], mappings[current.policy.mapping],
            current.policy.coalesce, current.bin, current.arithmetic.element,
            current.arithmetic.op);
    _Exit(EXIT_FAILURE);
}

static CUresult watch_load(CUfunction *function, CUmodule module, const char *name)
{
    RIG_EXPECT(loaded < COLL_GPU_KERNEL_COUNT);
    CU(driver.cuModuleGetFunction(function, module, name));
    kernel[loaded].function = *function;
    kernel[loaded++].name = name + strlen("coll_gpu_");
    return CUDA_SUCCESS;
}

static CUresult watch_arguments(CUgraphExec instance, CUgraphNode node,
                                const CUDA_KERNEL_NODE_PARAMS *launch)
{
    const coll_gpu_batch_t *batch = launch->kernelParams[0];

    for (int i = 0; i < loaded; i++) {
        seen.name = kernel[i].function == launch->func ? kernel[i].name : seen.name;
    }
    seen.blocks = launch->gridDimX;
    if (launch->blockDimX == COLL_GPU_EARLY_THREADS) { /* its argument is a ticket */
        return driver.cuGraphExecKernelNodeSetParams(instance, node, launch);
    }
    seen.tiles = batch->tiles;
    seen.moves = batch->moves;
    seen.mapping = batch->mapping;
    seen.lanes_merge = batch->move[0].merges;
    seen.streams = batch->move[0].streams;
    return driver.cuGraphExecKernelNodeSetParams(instance, node, launch);
}

static CUresult watch_launch(CUgraphExec instance, CUstream stream)
{
    seen.kernels++;
    return driver.cuGraphLaunch(instance, stream);
}

static CUresult watch_copy(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    seen.copies += arena <= to && to < arena + ARENA_BYTES;
    return driver.cuMemcpyAsync(to, from, bytes, stream);
}

void rig_open(void)
{
    CUcontext handle = NULL;
    CUdeviceptr flag_address = 0;
    void *pinned = NULL;

    CU(cuInit(0));
    CU(cuDevicePrimaryCtxRetain(&handle, 0));
    CU(cuCtxSetCurrent(handle));
    RIG_EXPECT(coll_gpu_driver_open() == NULL && coll_gpu_cuda.present);
    driver = coll_gpu_cuda;
    coll_gpu_cuda.cuModuleGetFunction = watch_load;
    coll_gpu_cuda.cuGraphExecKernelNodeSetParams = watch_arguments;
    coll_gpu_cuda.cuGraphLaunch = watch_launch;
    coll_gpu_cuda.cuMemcpyAsync = watch_copy;
    RIG_EXPECT(coll_gpu_context_find(handle, 0, &context) == COLL_GPU_DONE);

    CU(cuMemAlloc(&arena, ARENA_BYTES));
    CU(cuMemHostAlloc(&pinned, sizeof *flag.host, CU_MEMHOSTALLOC_DEVICEMAP));
    CU(cuMemHostGetDevicePointer(&flag_address, pinned, 0));
    flag = (coll_gpu_signal_t){pinned, flag_address};
    before = malloc(ARENA_BYTES);
    expected = malloc(ARENA_BYTES);
    found = malloc(ARENA_BYTES);
    RIG_EXPECT(before != NULL && expected != NULL && found != NULL);
}

void rig_close(void)
{
    coll_gpu_context_release_all();
    CU(cuMemFree(arena));
    CU(cuMemFreeHost((void *)flag.host));
    CU(cuDevicePrimaryCtxRelease(0));
    free(before);
    free(expected);
    free(found);
}

/* In steps that are short enough for any word's ticket to pass for an earlier one. */
void rig_age_tickets(void)
{
    for (uint64_t quarter = 1; quarter <= 4; quarter++) {
        coll_gpu_early_t early;

        RIG_EXPECT(coll_gpu_early_launch(&early, context, context->stream, current.arithmetic, 2) ==
                   COLL_GPU_DONE);
        coll_gpu_early_dismiss(&early);
        CU(cuCtxSynchronize());
        RIG_EXPECT(context->mailbox->left == context->ticket.number);
        context->ticket.number = (quarter << 30) - 20;
    }
}

unsigned rig_most_blocks(void)
{
    unsigned most = 0;

    for (int i = 0; i < COLL_GPU_KERNEL_COUNT; i++) {
        most = coll_gpu_max(most, context->kernel[i].resident_blocks);
    }
    return most;
}

int rig_loaded_kernels(void)
{
    return loaded;
}

void rig_begin(rig_case_t setting, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(title, sizeof title, format, arguments);
    va_end(arguments);
    current = setting;
    used = 0;
    transfers = 0;

    bool had = coll_gpu_context_has_kernels(context, setting.policy);
    int loaded_before = loaded;
    RIG_EXPECT(coll_gpu_context_need_kernels(context, setting.policy) == COLL_GPU_DONE);
    RIG_EXPECT(coll_gpu_context_has_kernels(context, setting.policy));
    RIG_EXPECT(had == (loaded == loaded_before));
}

static uint64_t draw(void)
{
    static uint64_t state = 1;

    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
    return state;
}

coll_gpu_operand_t rig_place(uint64_t bytes, unsigned offset)
{
    uint64_t start = used + GUARD + offset;
    uint64_t end = coll_gpu_round_up(start + bytes + GUARD, GUARD);
    coll_gpu_element_t element = current.arithmetic.element;

    RIG_EXPECT(end <= ARENA_BYTES);
    for (; used < end; used += sizeof(uint64_t)) {
        memcpy(before + used, &(uint64_t){draw()}, sizeof(uint64_t));
    }
    /* These round when they are added, so another order of the sum gives other bits. */
    for (uint64_t at = 0; element == COLL_GPU_FLOAT && at < bytes; at += sizeof(float)) {
        memcpy(before + start + at, &(float){(float)(int32_t)draw() / 1000}, sizeof(float));
    }
    bool doubles = element == COLL_GPU_DOUBLE || element == COLL_GPU_DOUBLE_COMPLEX;
    for (uint64_t at = 0; doubles && at < bytes; at += sizeof(double)) {
        memcpy(before + start + at, &(double){(double)(int64_t)draw() / 1000}, sizeof(double));
    }
    return (coll_gpu_operand_t){.address = start};
}

void rig_add(coll_gpu_shape_t shape, uint64_t bytes, int sources, int targets,
             const coll_gpu_operand_t *operand)
{
    RIG_EXPECT(transfers < MOST_TRANSFERS && sources + targets <= RIG_MOST_OPERANDS);
    coll_gpu_operand_t *own = operands[transfers];

    memcpy(own, operand, (sources + targets) * sizeof *own);
    transfer[transfers++] =
        (coll_gpu_transfer_t){shape, bytes, sources, targets, own, own + sources};
}

static void launch_transfers(int first, int step, CUstream stream, coll_gpu_early_t *early)
{
    static coll_gpu_launch_t launch;
    bool by_kernel = current.policy.strategy != COLL_GPU_ENGINE;
    int kernels = seen.kernels;

    coll_gpu_launch_begin(&launch, context, current.arithmetic, current.bin, current.policy);
    launch.stream = stream;
    launch.early = early;
    for (int i = first; i < transfers; i += step) {
        coll_gpu_operand_t placed[RIG_MOST_OPERANDS];
        coll_gpu_transfer_t move = transfer[i];

        for (int o = 0; o < move.sources + move.targets; o++) {
            placed[o] = operands[i][o];
            placed[o].address += arena;
        }
        move.source = placed;
        move.target = placed + move.sources;
        coll_gpu_launch_add(&launch, &move);
    }
    coll_gpu_policy_t reported = coll_gpu_launch_policy(&launch);
    RIG_EXPECT(coll_gpu_launch_end(&launch, first == 0 ? &flag : NULL, sequence) == COLL_GPU_DONE);
    RIG_EXPECT(reported.strategy ==
               (by_kernel || seen.kernels == kernels ? current.policy.strategy : COLL_GPU_DIRECT));
}

/* As a leader does: if the kernel gives up on a batch that is on its way, it is launched anew. */
static void launch_early(void)
{
    coll_gpu_early_t early;

    RIG_EXPECT(coll_gpu_early_launch(&early, context, context->stream, current.arithmetic,
                                     current.early_blocks) == COLL_GPU_DONE);
    seen.kernels = 0;
    for (int64_t until = coll_gpu_nanoseconds() + current.delay_ns;
         coll_gpu_nanoseconds() < until && !coll_gpu_early_has_left(&early);) {
        coll_gpu_relax();
    }
    launch_transfers(0, 1, context->stream, &early);
    seen.delivered = early.delivered;
    CU(cuCtxSynchronize());
    if (coll_gpu_early_has_left(&early)) {
        RIG_EXPECT(seen.delivered && atomic_load(flag.host) != sequence);
        CU(cuMemcpyDtoH(found, arena, used));
        RIG_EXPECT(memcmp(found, before, used) == 0);
        launch_transfers(0, 1, context->stream, &early);
    }
    seen.served = early.delivered;
    RIG_EXPECT(seen.served == (seen.kernels + seen.copies == 0));
}

static bool is_kernel(const char *family, const char *job)
{
    size_t length = strlen(family);

    return strncmp(seen.name, family, length) == 0 && seen.name[length] == '_' &&
           strcmp(seen.name + length + 1, job) == 0;
}

static void check_policy(void)
{
    coll_gpu_policy_t policy = current.policy;
    const char *job = current.arithmetic.op == COLL_GPU_COPY ? "copy" : "reduce";

    if (policy.strategy != COLL_GPU_ENGINE) {
        RIG_EXPECT((seen.kernels > 0 || seen.served) && seen.copies == 0);
    } else if (seen.kernels == 0) {
        RIG_EXPECT(seen.copies > 0);
        return;
    }
    RIG_EXPECT(seen.mapping == policy.mapping || seen.served);
    if (policy.strategy != COLL_GPU_DIRECT && policy.strategy != COLL_GPU_ENGINE) {
        RIG_EXPECT(is_kernel(strategies[policy.strategy], job));
    } else if (policy.mapping != COLL_GPU_STRIP_MINE) {
        RIG_EXPECT(is_kernel("mapped", job));
    } else {
        job = seen.lanes_merge                                      ? "merge"
              : coll_gpu_element_widens(current.arithmetic.element) ? "widening"
              : current.arithmetic.element == COLL_GPU_FLOAT        ? "sum_float"
              : current.arithmetic.element == COLL_GPU_DOUBLE       ? "sum_double"
                                                                    : job;
        RIG_EXPECT(is_kernel("direct", job) || is_kernel("brief", job) || is_kernel("small", job) ||
                   is_kernel(seen.served ? "early" : "tiny", job));
    }
}

rig_seen_t rig_run(void)
{
    coll_gpu_kernel_t truth[COLL_GPU_KERNEL_COUNT];
    int cache_bytes = context->cache_bytes;

    memcpy(expected, before, used);
    for (int i = 0; i < transfers; i++) {
        reference_predict(&transfer[i], current.arithmetic, before, expected);
    }
    /* A plain copy from pageable memory may return before its last bytes have arrived. */
    CU(cuMemcpyHtoDAsync(arena, before, used, context->stream));
    CU(cuStreamSynchronize(context->stream));

    memcpy(truth, context->kernel, sizeof truth);
    for (int i = 0; current.blocks > 0 && i < COLL_GPU_KERNEL_COUNT; i++) {
        context->kernel[i].resident_blocks = current.blocks;
        context->cache_bytes = current.cache_bytes > 0 ? current.cache_bytes : INT32_MAX;
    }
    seen = (rig_seen_t){0};
    sequence++;
    if (current.early_blocks > 0) {
        launch_early();
    } else {
        launch_transfers(0, current.two_streams ? 2 : 1, context->stream, NULL);
    }
    if (current.two_streams) {
        launch_transfers(1, 2, context->blocking_stream, NULL);
    }
    memcpy(context->kernel, truth, sizeof truth);
    context->cache_bytes = cache_bytes;

    CU(cuCtxSynchronize());
    RIG_EXPECT(atomic_load(flag.host) == sequence);
    CU(cuMemcpyDtoH(found, arena, used));
    if (memcmp(found, expected, used) != 0) {
        size_t at = 0;
        while (found[at] == expected[at]) {
            at++;
        }
        fprintf(stderr, "byte %zu was %#x and is %#x, not %#x\n", at, before[at], found[at],
                expected[at]);
        rig_fail(__FILE__, __LINE__, "the reference's bytes");
    }
    check_policy();
    return seen;
}

void rig_arm_two(void)
{
    static coll_gpu_launch_t launch[2];

    rig_begin((rig_case_t){.arithmetic = {COLL_GPU_UINT8, COLL_GPU_COPY}}, "two armed launches");
    CU(cuMemcpyHtoDAsync(arena, "abc", 3, context->stream));
    sequence++;
    for (int i = 0; i < 2; i++) {
        coll_gpu_launch_begin(&launch[i], context, current.arithmetic, COLL_GPU_SMALL,
                              current.policy);
        launch[i].held = true;
        coll_gpu_launch_copy(&launch[i], &(coll_gpu_operand_t){arena, .skip = 2},
                             &(coll_gpu_operand_t){arena, .skip = i}, 1);
        coll_gpu_launch_arm(&launch[i], &flag, sequence);
        RIG_EXPECT(launch[i].armed && coll_gpu_launch_is_spoiled(&launch[0]) == (i == 1));
    }
    launch[1].held = false;
    RIG_EXPECT(!coll_gpu_launch_is_spoiled(&launch[1]));
    RIG_EXPECT(coll_gpu_launch_end(&launch[1], &flag, sequence) == COLL_GPU_DONE);
    CU(cuCtxSynchronize());
    CU(cuMemcpyDtoH(found, arena, 3));
    RIG_EXPECT(memcmp(found, "acc", 3) == 0 && atomic_load(flag.host) == sequence);
}

void rig_copy_across_allocations(coll_gpu_policy_t policy)
{
    static coll_gpu_launch_t launch;
    const size_t part = 2 * COLL_GPU_MIB;
    char *host = aligned_alloc(part, 2 * part);

    rig_begin((rig_case_t){.policy = policy}, "across two allocations");
    RIG_EXPECT(host != NULL);
    for (int i = 0; i < 2; i++) {
        memset(host + i * part, 'a' + i, part);
        CU(cuMemHostRegister(host + i * part, part, 0));
    }
    seen = (rig_seen_t){0};
    coll_gpu_launch_begin(&launch, context, current.arithmetic, COLL_GPU_LARGE, policy);
    for (int i = 0; i < 2; i++) {
        coll_gpu_launch_copy(&launch, &(coll_gpu_operand_t){(uintptr_t)host, .skip = i * part},
                             &(coll_gpu_operand_t){arena, .skip = i * part}, part);
    }
    RIG_EXPECT(coll_gpu_launch_end(&launch, NULL, 0) == COLL_GPU_DONE);
    CU(cuCtxSynchronize());
    CU(cuMemcpyDtoH(found, arena, 2 * part));
    RIG_EXPECT(memcmp(found, host, 2 * part) == 0 && seen.copies == 2);
    CU(cuMemHostUnregister(host));
    CU(cuMemHostUnregister(host + part));
    free(host);
}
