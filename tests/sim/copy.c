/* Copies and fills. Each returns as early as the real driver's documentation allows. */
#include "graph.h"
#include "queue.h"
#include "space.h"

#include <string.h>

/* How much of a pageable source the driver can hold back. */
#define STAGING_BYTES ((size_t)1 << 20)

typedef enum place {
    PAGEABLE,
    PINNED,
    MANAGED,
    DEVICE,
} place_t;

typedef struct copy_work {
    sim_work_t work;
    CUdeviceptr to;
    CUdeviceptr from;
    size_t size;
    char staged[];
} copy_work_t;

typedef struct fill_work {
    sim_work_t work;
    CUdeviceptr to;
    size_t size;
    size_t width;
    unsigned char pattern[4];
} fill_work_t;

/*
 * Whatever the driver does not know is pageable, unless it is a device address. A side of a copy
 * lies within one range, or outside them all.
 */
static CUresult classify(CUcontext context, CUdeviceptr address, size_t size, place_t *place)
{
    const sim_range_t *range = sim_space_find(address);
    sim_window_t window;
    if (!range) {
        SIM_REQUIRE(address && !sim_space_in_arena(address));
        SIM_REQUIRE(!sim_space_find_overlap(address, size));
        *place = PAGEABLE;
        return CUDA_SUCCESS;
    }
    SIM_REQUIRE(sim_space_window(context, SIM_BY_COPY, address, size, &window));
    if (sim_space_in_arena(address)) {
        *place = DEVICE;
    } else {
        *place = range->kind == SIM_MANAGED ? MANAGED : PINNED;
    }
    return CUDA_SUCCESS;
}

static CUresult still_there(CUcontext context, CUdeviceptr address, size_t size)
{
    place_t place;
    if (classify(context, address, size, &place) == CUDA_SUCCESS) {
        return CUDA_SUCCESS;
    }
    sim_log("%zu bytes at %#llx went away before their copy or fill ran", size, address);
    return CUDA_ERROR_ILLEGAL_ADDRESS;
}

static sim_link_t link_at(CUcontext context, CUdeviceptr address)
{
    sim_window_t window;
    return sim_space_window(context, SIM_BY_COPY, address, 1, &window) ? window.link : SIM_NVLINK;
}

static CUresult run_copy(sim_work_t *work)
{
    const copy_work_t *item = (copy_work_t *)work;
    SIM_TRY(still_there(work->context, item->to, item->size));
    SIM_TRY(still_there(work->context, item->from, item->size));
    sim_link_t inward = link_at(work->context, item->from);
    if (sim_is_pcie(inward)) {
        sim_log("a copy read %zu bytes at %#llx across PCIe", item->size, item->from);
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    }
    if (link_at(work->context, item->to) == SIM_LOSSY) {
        return CUDA_SUCCESS;
    }
    sim_space_begin_access();
    char *target = memmove(sim_space_host(item->to), sim_space_host(item->from), item->size);
    if (inward == SIM_NOISY) {
        *target ^= 1;
    }
    sim_space_end_access();
    return CUDA_SUCCESS;
}

static sim_work_t *new_copy(CUdeviceptr to, CUdeviceptr from, size_t size, bool stage)
{
    copy_work_t *item = sim_work_new(run_copy, sizeof *item + (stage ? size : 0));
    item->to = to;
    item->from = stage ? (uintptr_t)memcpy(item->staged, sim_pointer(from), size) : from;
    item->size = size;
    return &item->work;
}

/* On return the source has been read, but its end has not reached the device. */
static CUresult upload(CUstream stream, CUdeviceptr to, CUdeviceptr from, size_t size, bool async)
{
    size_t early = size > STAGING_BYTES ? size - STAGING_BYTES : 0;
    if (early) {
        SIM_TRY(sim_mark_wait(sim_stream_submit(stream, new_copy(to, from, early, false))));
    } else if (!async) {
        SIM_TRY(sim_mark_wait(sim_stream_fence(stream)));
    }
    sim_stream_submit(stream, new_copy(to + early, from + early, size - early, true));
    return CUDA_SUCCESS;
}

enum {
    ASYNC = 1,
    TO_DEVICE = 2, /* the call's name says that this side is not pageable */
    FROM_DEVICE = 4,
};

static CUresult copy(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream, unsigned form)
{
    SIM_TRY(sim_stream_resolve_recordable(&stream));
    if (!size) {
        return CUDA_SUCCESS;
    }
    place_t target;
    place_t source;
    SIM_TRY(classify(stream->head.context, to, size, &target));
    SIM_TRY(classify(stream->head.context, from, size, &source));
    SIM_REQUIRE(target != PAGEABLE || !(form & TO_DEVICE));
    SIM_REQUIRE(source != PAGEABLE || !(form & FROM_DEVICE));
    if (sim_capture_graph(stream)) {
        return sim_stream_add(stream, new_copy(to, from, size, false));
    }
    if (source == PAGEABLE && target == DEVICE) {
        return upload(stream, to, from, size, form & ASYNC);
    }

    sim_mark_t done = sim_stream_submit(stream, new_copy(to, from, size, false));
    bool deferred = source == DEVICE && target == DEVICE;
    if (form & ASYNC) {
        deferred =
            source != PAGEABLE && target != PAGEABLE && (source != PINNED || target != PINNED);
    }
    return deferred ? CUDA_SUCCESS : sim_mark_wait(done);
}

static CUresult run_fill(sim_work_t *work)
{
    const fill_work_t *item = (fill_work_t *)work;
    SIM_TRY(still_there(work->context, item->to, item->size));
    sim_space_begin_access();
    char *host = sim_space_host(item->to);
    memcpy(host, item->pattern, item->width);
    for (size_t done = item->width; done < item->size; done *= 2) {
        memcpy(host + done, host, done < item->size - done ? done : item->size - done);
    }
    sim_space_end_access();
    return CUDA_SUCCESS;
}

static CUresult fill(CUdeviceptr to, const void *pattern, size_t width, size_t count,
                     CUstream stream, unsigned form)
{
    SIM_TRY(sim_stream_resolve_recordable(&stream));
    if (!count) {
        return CUDA_SUCCESS;
    }
    place_t target;
    SIM_REQUIRE(to % width == 0 && count <= SIZE_MAX / width);
    SIM_TRY(classify(stream->head.context, to, count * width, &target));
    SIM_REQUIRE(target != PAGEABLE);
    fill_work_t *item = sim_work_new(run_fill, sizeof *item);
    item->to = to;
    item->size = count * width;
    item->width = width;
    memcpy(item->pattern, pattern, width);
    SIM_TRY(sim_stream_add(stream, &item->work));
    return form & ASYNC || target != PINNED ? CUDA_SUCCESS : sim_mark_wait(sim_stream_end(stream));
}

CUresult cuMemcpy(CUdeviceptr dst, CUdeviceptr src, size_t ByteCount)
{
    SIM_ENTER(SIM_NEED_INIT);
    return copy(dst, src, ByteCount, NULL, 0);
}

CUresult cuMemcpyAsync(CUdeviceptr dst, CUdeviceptr src, size_t ByteCount, CUstream hStream)
{
    SIM_ENTER(SIM_NEED_INIT);
    return copy(dst, src, ByteCount, hStream, ASYNC);
}

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D *pCopy, CUstream hStream)
{
    SIM_ENTER(SIM_NEED_INIT);
    SIM_REQUIRE(pCopy && pCopy->srcMemoryType == CU_MEMORYTYPE_UNIFIED &&
                pCopy->dstMemoryType == CU_MEMORYTYPE_UNIFIED);
    SIM_REQUIRE(pCopy->srcPitch >= pCopy->srcXInBytes + pCopy->WidthInBytes &&
                pCopy->dstPitch >= pCopy->dstXInBytes + pCopy->WidthInBytes);
    for (size_t row = 0; row < pCopy->Height; row++) {
        SIM_TRY(copy(pCopy->dstDevice + (pCopy->dstY + row) * pCopy->dstPitch + pCopy->dstXInBytes,
                     pCopy->srcDevice + (pCopy->srcY + row) * pCopy->srcPitch + pCopy->srcXInBytes,
                     pCopy->WidthInBytes, hStream, ASYNC));
    }
    return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoD(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount)
{
    SIM_ENTER(SIM_NEED_INIT);
    return copy(dstDevice, (uintptr_t)srcHost, ByteCount, NULL, TO_DEVICE);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount,
                           CUstream hStream)
{
    SIM_ENTER(SIM_NEED_INIT);
    return copy(dstDevice, (uintptr_t)srcHost, ByteCount, hStream, TO_DEVICE | ASYNC);
}

CUresult cuMemcpyDtoH(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount)
{
    SIM_ENTER(SIM_NEED_INIT);
    return copy((uintptr_t)dstHost, srcDevice, ByteCount, NULL, FROM_DEVICE);
}

CUresult cuMemcpyDtoHAsync(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount, CUstream hStream)
{
    SIM_ENTER(SIM_NEED_INIT);
    return copy((uintptr_t)dstHost, srcDevice, ByteCount, hStream, FROM_DEVICE | ASYNC);
}

CUresult cuMemcpyDtoD(CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount)
{
    SIM_ENTER(SIM_NEED_INIT);
    return copy(dstDevice, srcDevice, ByteCount, NULL, TO_DEVICE | FROM_DEVICE);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount,
                           CUstream hStream)
{
    SIM_ENTER(SIM_NEED_INIT);
    return copy(dstDevice, srcDevice, ByteCount, hStream, TO_DEVICE | FROM_DEVICE | ASYNC);
}

CUresult cuMemsetD8(CUdeviceptr dstDevice, unsigned char uc, size_t N)
{
    SIM_ENTER(SIM_NEED_INIT);
    return fill(dstDevice, &uc, sizeof uc, N, NULL, 0);
}

CUresult cuMemsetD8Async(CUdeviceptr dstDevice, unsigned char uc, size_t N, CUstream hStream)
{
    SIM_ENTER(SIM_NEED_INIT);
    return fill(dstDevice, &uc, sizeof uc, N, hStream, ASYNC);
}

CUresult cuMemsetD16(CUdeviceptr dstDevice, unsigned short us, size_t N)
{
    SIM_ENTER(SIM_NEED_INIT);
    return fill(dstDevice, &us, sizeof us, N, NULL, 0);
}

CUresult cuMemsetD16Async(CUdeviceptr dstDevice, unsigned short us, size_t N, CUstream hStream)
{
    SIM_ENTER(SIM_NEED_INIT);
    return fill(dstDevice, &us, sizeof us, N, hStream, ASYNC);
}

CUresult cuMemsetD32(CUdeviceptr dstDevice, unsigned ui, size_t N)
{
    SIM_ENTER(SIM_NEED_INIT);
    return fill(dstDevice, &ui, sizeof ui, N, NULL, 0);
}

CUresult cuMemsetD32Async(CUdeviceptr dstDevice, unsigned ui, size_t N, CUstream hStream)
{
    SIM_ENTER(SIM_NEED_INIT);
    return fill(dstDevice, &ui, sizeof ui, N, hStream, ASYNC);
}
