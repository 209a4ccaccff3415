/*
 * The steps of a call that the stock component runs, with copies to and from the host around it if
 * this rank has device buffers. This needs no agreement: on the wire it is a call on host buffers.
 */
#include "coll_gpu/operation/operation.h"

static bool fail(coll_gpu_operation_t *op, const char *doing, CUresult result)
{
    return coll_gpu_give_up(op, coll_gpu_cuda_failed(op, doing, result));
}

int coll_gpu_prepare_staging(coll_gpu_operation_t *op)
{
    /* A request that is only a reserve must not fail on a layout that stock code refuses. */
    bool reserve = op->preparing && op->meeting != NULL;
    int error = coll_gpu_staging_prepare(&op->staging, &op->call, op->memory,
                                         reserve ? COLL_GPU_PINNED : COLL_GPU_DEVICE);

    if (error != MPI_SUCCESS) {
        coll_gpu_complain(op, "there is no host memory for a copy of the device buffers.");
    }
    return error;
}

CUresult coll_gpu_stage_side(coll_gpu_operation_t *op, int side)
{
    CUresult result = CUDA_SUCCESS;

    if (op->starting) {
        return CUDA_ERROR_NOT_READY; /* pinning, and copies of pageable memory, wait for the GPU */
    }
    if (!op->run.launched) {
        result = coll_gpu_staging_copy(&op->staging, &op->call, op->memory, op->context, side);
        if (result == CUDA_SUCCESS) {
            result = coll_gpu_mark_stream(op, op->context->stream);
        }
    }
    if (result == CUDA_SUCCESS) {
        result = coll_gpu_cuda.cuEventQuery(op->run.event);
    }
    op->run.launched = result == CUDA_ERROR_NOT_READY;
    if (result != CUDA_SUCCESS && result != CUDA_ERROR_NOT_READY) {
        coll_gpu_cuda.cuStreamSynchronize(op->context->stream);
    }
    return result;
}

static bool copy_then(coll_gpu_operation_t *op, int side, coll_gpu_step_fn *next)
{
    CUresult result = coll_gpu_stage_side(op, side);

    if (result != CUDA_SUCCESS) {
        return result != CUDA_ERROR_NOT_READY &&
               fail(op, "copying between device and host", result);
    }
    return coll_gpu_go(op, next);
}

static bool step_succeed(coll_gpu_operation_t *op)
{
    return coll_gpu_finish(op, MPI_SUCCESS);
}

static bool step_stage_out(coll_gpu_operation_t *op)
{
    return copy_then(op, COLL_GPU_TARGET, step_succeed);
}

bool coll_gpu_host_part_done(coll_gpu_operation_t *op, int error)
{
    coll_gpu_view_t target = op->call.view[COLL_GPU_TARGET];

    if (error != MPI_SUCCESS || !coll_gpu_staging_has_copy(&op->staging, target.buffer)) {
        return coll_gpu_finish(op, error);
    }
    return coll_gpu_go(op, step_stage_out);
}

static bool step_await_stock(coll_gpu_operation_t *op)
{
    int error = MPI_SUCCESS;

    return coll_gpu_services.request_test(&op->staging.request, &error) &&
           coll_gpu_host_part_done(op, error);
}

static bool step_await_caller(coll_gpu_operation_t *op)
{
    return !op->run.awaits_caller && coll_gpu_host_part_done(op, op->run.stock_error);
}

static bool step_call_stock(coll_gpu_operation_t *op)
{
    MPI_Request *request = &op->staging.request;
    int error = MPI_SUCCESS;

    if (coll_gpu_needs_order(op->group, &op->call, op->memory)) {
        return coll_gpu_go(op, coll_gpu_step_order);
    }
    if (op->call.form == COLL_GPU_BLOCKING) {
        if (op->run.outcome.algorithm == NULL &&
            coll_gpu_goes_inline(op->group, &op->call, op->memory)) {
            op->run.outcome.algorithm = COLL_GPU_INLINE_NAME;
        }
        op->run.awaits_caller = true;
        return coll_gpu_go(op, step_await_caller);
    }
    if (op->call.form == COLL_GPU_PERSISTENT) {
        error = coll_gpu_services.request_start(request);
    } else if (TAILQ_FIRST(&op->group->in_line) == op) {
        error = coll_gpu_services.stock(op->group->comm, &op->staging.call, request);
        coll_gpu_leave_line(op);
    } else {
        return false;
    }
    return error != MPI_SUCCESS ? coll_gpu_finish(op, error) : coll_gpu_go(op, step_await_stock);
}

static bool step_copy_in(coll_gpu_operation_t *op)
{
    return copy_then(op, COLL_GPU_SOURCE, step_call_stock);
}

bool coll_gpu_step_stage(coll_gpu_operation_t *op)
{
    bool on_device = coll_gpu_any_on_device(op->memory);

    if (on_device && op->context == NULL) {
        return coll_gpu_give_up(op, COLL_GPU_CUDA_FAILED);
    }
    CUresult result = on_device ? coll_gpu_poll_default_stream(op) : CUDA_SUCCESS;
    if (result != CUDA_SUCCESS) {
        return result != CUDA_ERROR_NOT_READY && fail(op, "awaiting the default stream", result);
    }
    int error = coll_gpu_prepare_staging(op);
    if (error != MPI_SUCCESS) {
        return coll_gpu_finish(op, error);
    }
    op->run.launched = false;
    bool copies = coll_gpu_staging_has_copy(&op->staging, COLL_GPU_SEND) ||
                  coll_gpu_staging_has_copy(&op->staging, COLL_GPU_RECV);
    return coll_gpu_go(op, copies ? step_copy_in : step_call_stock);
}
