/* Failures that a test asks for, as cuda_sim_faults.h describes. */
#include "cuda_sim_faults.h"
#include "queue.h"
#include "space.h"

#include <string.h>

static _Thread_local struct {
    cuda_sim_fault_t fault;
    unsigned left; /* to count, the one that is struck included */
    const char *struck;
    unsigned repeated; /* a bit for each of `repetitive` that the present run has had */
} armed;

static _Thread_local unsigned long costly_calls;

static const char *const repetitive[] = {"cuCtxGetCurrent",
                                         "cuCtxPushCurrent_v2",
                                         "cuCtxPopCurrent_v2",
                                         "cuEventQuery",
                                         "cuStreamQuery",
                                         "cuModuleGetFunction",
                                         "cuFuncLoad",
                                         "cuFuncGetAttribute",
                                         "cuStreamIsCapturing",
                                         "cuThreadExchangeStreamCaptureMode",
                                         "cuOccupancyMaxActiveBlocksPerMultiprocessor",
                                         "cuGraphCreate",
                                         "cuGraphAddKernelNode_v2",
                                         "cuGraphInstantiateWithFlags"};

static bool counts(const char *name)
{
    for (size_t i = 0; i < sizeof repetitive / sizeof *repetitive; i++) {
        if (!strcmp(name, repetitive[i])) {
            bool first = !(armed.repeated & 1U << i);
            armed.repeated |= 1U << i;
            return first;
        }
    }
    armed.repeated = 0;
    return true;
}

/* No reset could give back what these would leave behind. */
static bool never_fails(const char *name)
{
    return !strcmp(name, "cuMemUnmap") || !strcmp(name, "cuMemRelease") ||
           !strcmp(name, "cuMemAddressFree");
}

CUresult sim_fault_call(const char *name, CUcontext context)
{
    if (never_fails(name)) {
        return CUDA_SUCCESS;
    }
    if (armed.fault == CUDA_SIM_STICKY && armed.struck) {
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    }
    if (armed.fault == CUDA_SIM_KERNEL || !armed.left || !counts(name) || --armed.left) {
        return CUDA_SUCCESS;
    }
    armed.struck = name;
    if (context && armed.fault == CUDA_SIM_STICKY) {
        context->error = CUDA_ERROR_ILLEGAL_ADDRESS;
        sim_context_drain(context); /* whoever sees that error knows that nothing runs any more */
    } else if (context) {
        sim_context_postpone(context);
    }
    return armed.fault == CUDA_SIM_STICKY ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_ERROR_UNKNOWN;
}

bool sim_fault_kernel(const char *name)
{
    if (armed.fault != CUDA_SIM_KERNEL || !armed.left || --armed.left) {
        return false;
    }
    armed.struck = name;
    return true;
}

void sim_count_costly_call(void)
{
    costly_calls++;
}

unsigned long cuSimCostlyCalls(void)
{
    return costly_calls;
}

void cuSimArm(cuda_sim_fault_t fault, unsigned nth)
{
    armed = (__typeof__(armed)){.fault = fault, .left = nth};
}

const char *cuSimDisarm(void)
{
    const char *struck = armed.struck;
    cuSimArm(CUDA_SIM_ONCE, 0);
    return struck;
}

void cuSimRevive(void)
{
    sim_lock();
    CUcontext context = sim_context_current();
    if (context) {
        sim_context_drain(context);
        context->error = CUDA_SUCCESS;
    }
    sim_unlock();
}

void *cuSimLocate(const void *address)
{
    return sim_space_host((uintptr_t)address);
}

cuda_sim_holdings_t cuSimHoldings(void)
{
    cuda_sim_holdings_t held = {0};
    sim_lock();
    for (const sim_object_t *object = sim_objects(); object; object = object->next) {
        if (!object->destroyed && !object->is_implicit) {
            held.handles++;
            held.events += object->is_event;
        }
    }
    for (const sim_range_t *range = sim_space_ranges(); range; range = range->next) {
        held.mappings += range->kind == SIM_IMPORTED;
        held.registrations += range->kind == SIM_REGISTERED;
        held.allocations += range->kind != SIM_IMPORTED && range->kind != SIM_REGISTERED;
    }
    sim_unlock();
    return held;
}
