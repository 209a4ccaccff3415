/* Primary and created contexts, each thread's stack of them, and the objects that they own. */
#include "driver.h"
#include "queue.h"
#include "space.h"

#include <string.h>

#define STACK_DEPTH 64

static struct CUctx_st primaries[SIM_MAX_DEVICES];
static CUcontext created;
static sim_object_t *objects; /* of the contexts that exist */
static sim_object_t *orphans; /* keeps the rest reachable, for leak checkers */
static unsigned long long last_id;

static _Thread_local CUcontext stack[STACK_DEPTH];
static _Thread_local int depth;

CUcontext sim_context_current(void)
{
    return depth ? stack[depth - 1] : NULL;
}

static CUresult liveness(CUcontext context)
{
    if (!context) {
        return CUDA_ERROR_INVALID_CONTEXT;
    }
    return context->id ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult sim_context_status(CUcontext context)
{
    SIM_TRY(liveness(context));
    return context->error;
}

void *sim_object_new(CUcontext context, size_t size)
{
    sim_object_t *object = sim_calloc(size);
    *object = (sim_object_t){.context = context, .context_id = context->id, .next = objects};
    objects = object;
    return object;
}

const sim_object_t *sim_objects(void)
{
    return objects;
}

CUresult sim_object_status(const void *handle)
{
    const sim_object_t *object = handle;
    if (!object || object->destroyed) {
        return CUDA_ERROR_INVALID_HANDLE;
    }
    if (object->context_id != object->context->id) {
        return CUDA_ERROR_CONTEXT_IS_DESTROYED;
    }
    return object->context->error;
}

static void activate(CUcontext context, CUdevice device)
{
    context->id = ++last_id;
    context->device = device;
    context->error = CUDA_SUCCESS;
    memset(context->peers, 0, sizeof context->peers);
    context->legacy = sim_stream_new(context, CU_STREAM_DEFAULT);
    context->legacy->head.is_implicit = true;
}

static void destroy(CUcontext context)
{
    sim_context_drain(context);
    while (context->streams) {
        sim_stream_retire(context->streams);
    }
    sim_space_remove_owned(context);
    context->id = 0;
    for (sim_object_t **link = &objects, *object; (object = *link);) {
        if (object->context == context) {
            *link = object->next;
            object->next = orphans;
            orphans = object;
            if (object->release) {
                object->release(object);
            }
        } else {
            link = &object->next;
        }
    }
}

static CUresult push(CUcontext context)
{
    if (depth == STACK_DEPTH) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    stack[depth++] = context;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev)
{
    SIM_ENTER(SIM_NEED_INIT);
    SIM_REQUIRE(pctx);
    SIM_TRY(sim_device_status(dev));
    if (!primaries[dev].id) {
        activate(&primaries[dev], dev);
    }
    primaries[dev].retains++;
    *pctx = &primaries[dev];
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice dev)
{
    SIM_ENTER(SIM_NEED_INIT);
    SIM_TRY(sim_device_status(dev));
    if (!primaries[dev].retains) {
        return CUDA_ERROR_INVALID_CONTEXT;
    }
    if (--primaries[dev].retains == 0) {
        destroy(&primaries[dev]);
    }
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset(CUdevice dev)
{
    SIM_ENTER(SIM_NEED_INIT);
    SIM_TRY(sim_device_status(dev));
    destroy(&primaries[dev]);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice dev, unsigned *flags, int *active)
{
    SIM_ENTER(SIM_NEED_INIT);
    SIM_REQUIRE(flags && active);
    SIM_TRY(sim_device_status(dev));
    *flags = primaries[dev].flags;
    *active = primaries[dev].id != 0;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxSetFlags(CUdevice dev, unsigned flags)
{
    SIM_ENTER(SIM_NEED_INIT);
    SIM_REQUIRE(!(flags & ~CU_CTX_FLAGS_MASK));
    SIM_TRY(sim_device_status(dev));
    primaries[dev].flags = flags;
    return CUDA_SUCCESS;
}

static CUresult create(unsigned flags, CUdevice device, CUcontext *result)
{
    SIM_REQUIRE(result && !(flags & ~CU_CTX_FLAGS_MASK));
    SIM_TRY(sim_device_status(device));
    CUcontext context = sim_calloc(sizeof *context);
    context->flags = flags;
    context->next = created;
    created = context;
    SIM_TRY(push(context));
    activate(context, device);
    *result = context;
    return CUDA_SUCCESS;
}

#if CUDA_VERSION >= 13000
CUresult cuCtxCreate(CUcontext *pctx, CUctxCreateParams *ctxCreateParams, unsigned flags,
                     CUdevice dev)
{
    SIM_ENTER(SIM_NEED_INIT);
    if (ctxCreateParams && (ctxCreateParams->execAffinityParams || ctxCreateParams->cigParams)) {
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    return create(flags, dev, pctx);
}
#else
CUresult cuCtxCreate(CUcontext *pctx, unsigned flags, CUdevice dev)
{
    SIM_ENTER(SIM_NEED_INIT);
    return create(flags, dev, pctx);
}
#endif

CUresult cuCtxDestroy(CUcontext ctx)
{
    SIM_ENTER(SIM_NEED_INIT);
    SIM_REQUIRE(ctx);
    if (!ctx->id || ctx == &primaries[ctx->device]) {
        return CUDA_ERROR_INVALID_CONTEXT;
    }
    destroy(ctx);
    if (ctx == call.context) {
        depth--;
    }
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *pctx)
{
    SIM_ENTER(SIM_NEED_INIT);
    SIM_REQUIRE(pctx);
    *pctx = call.context;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext ctx)
{
    SIM_ENTER(SIM_NEED_INIT);
    if (depth) {
        depth--;
    }
    return ctx ? push(ctx) : CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext ctx)
{
    SIM_ENTER(SIM_NEED_INIT);
    SIM_REQUIRE(ctx);
    return push(ctx);
}

CUresult cuCtxPopCurrent(CUcontext *pctx)
{
    SIM_ENTER(SIM_NEED_INIT);
    if (!call.context) {
        return CUDA_ERROR_INVALID_CONTEXT;
    }
    depth--;
    if (pctx) {
        *pctx = call.context;
    }
    return CUDA_SUCCESS;
}

static CUresult get_device(CUcontext context, CUdevice *device)
{
    SIM_REQUIRE(device);
    SIM_TRY(liveness(context));
    *device = context->device;
    return CUDA_SUCCESS;
}

static CUresult synchronize(CUcontext context)
{
    SIM_TRY(sim_context_status(context));
    SIM_TRY(sim_capture_check_context(context));
    sim_context_drain(context);
    return context->error;
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    SIM_ENTER(SIM_NEED_INIT);
    return get_device(call.context, device);
}

CUresult cuCtxSynchronize(void)
{
    SIM_ENTER(SIM_NEED_INIT);
    return synchronize(call.context);
}

#if CUDA_VERSION >= 13000
CUresult cuCtxGetDevice_v2(CUdevice *device, CUcontext ctx)
{
    SIM_ENTER(SIM_NEED_INIT);
    return get_device(ctx ? ctx : call.context, device);
}

CUresult cuCtxSynchronize_v2(CUcontext ctx)
{
    SIM_ENTER(SIM_NEED_INIT);
    return synchronize(ctx ? ctx : call.context);
}
#endif

CUresult cuCtxGetId(CUcontext ctx, unsigned long long *ctxId)
{
    SIM_ENTER(SIM_NEED_INIT);
    SIM_REQUIRE(ctxId);
    CUcontext context = ctx ? ctx : call.context;
    SIM_TRY(liveness(context));
    *ctxId = context->id;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetFlags(unsigned *flags)
{
    SIM_ENTER(SIM_NEED_CONTEXT);
    SIM_REQUIRE(flags);
    *flags = call.context->flags;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetStreamPriorityRange(int *leastPriority, int *greatestPriority)
{
    SIM_ENTER(SIM_NEED_CONTEXT);
    if (leastPriority) {
        *leastPriority = 0;
    }
    if (greatestPriority) {
        *greatestPriority = 0;
    }
    return CUDA_SUCCESS;
}

CUresult cuCtxEnablePeerAccess(CUcontext peerContext, unsigned Flags)
{
    SIM_ENTER(SIM_NEED_CONTEXT);
    SIM_REQUIRE(Flags == 0);
    SIM_TRY(liveness(peerContext));
    if (peerContext->device == call.context->device ||
        sim_link_to(call.context->device, sim_settings.card[peerContext->device]) == SIM_NONE) {
        return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
    }
    unsigned long long *peer = &call.context->peers[peerContext->device];
    if (*peer == peerContext->id) {
        return CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
    }
    *peer = peerContext->id;
    return CUDA_SUCCESS;
}

CUresult cuCtxDisablePeerAccess(CUcontext peerContext)
{
    SIM_ENTER(SIM_NEED_CONTEXT);
    SIM_TRY(liveness(peerContext));
    unsigned long long *peer = &call.context->peers[peerContext->device];
    if (*peer != peerContext->id) {
        return CUDA_ERROR_PEER_ACCESS_NOT_ENABLED;
    }
    *peer = 0;
    return CUDA_SUCCESS;
}
