/*
 * NVTX ranges, in the domain coll/gpu, for profilers such as Nsight Systems.
 */
#include "coll_gpu/report/rows.h"

#include <nvtx3/nvToolsExt.h>

static nvtxDomainHandle_t domain; /* NULL unless a profiler listens */

void coll_gpu_trace_start(void)
{
    domain = nvtxDomainCreateA("coll/gpu");
}

uint64_t coll_gpu_trace_begin(const coll_gpu_call_t *call, uint64_t bytes)
{
    if (domain == NULL) {
        return 0;
    }
    char name[COLL_GPU_LONGEST_CALL_NAME];
    nvtxEventAttributes_t range = {.version = NVTX_VERSION,
                                   .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                   .payloadType = NVTX_PAYLOAD_TYPE_UNSIGNED_INT64,
                                   .payload.ullValue = bytes,
                                   .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                   .message.ascii = name};

    coll_gpu_call_name(call->collective->id, call->form, name);
    if (call->form != COLL_GPU_BLOCKING) {
        return nvtxDomainRangeStartEx(domain, &range);
    }
    nvtxDomainRangePushEx(domain, &range);
    return 0;
}

void coll_gpu_trace_end(const coll_gpu_call_t *call, uint64_t range)
{
    if (domain != NULL && call->form != COLL_GPU_BLOCKING) {
        nvtxDomainRangeEnd(domain, range);
    } else if (domain != NULL) {
        nvtxDomainRangePop(domain);
    }
}
