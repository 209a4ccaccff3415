/*
 * The steps of a call that the stock component runs, with copies to and from the host around it if
 * this rank has device buffers. This needs no agreement: on the wire it is a call on host buffers.
 */
#include "coll_gpu/operation/operation.h"

int coll_gpu_prepare_staging(coll_gpu_operation_t *op)
{
    /* A request that is only a reserve must not fail on a layout that stock code refuses. */
    bool reserve = (op->preparing && op->meeting != NULL) || op->group->settings.verify;
    int error = coll_gpu_staging_prepare(&op->staging, &op->call, op->memory,
                                         reserve ? COLL_GPU_PINNED : COLL_GPU_DEVICE);

    if (error != MPI_SUCCESS) {
        coll_gpu_complain(op, "there is no host memory for a copy of the device buffers. Free "
                              "some, or make the call in parts.");
    }
    return error;
}

CUresult coll_gpu_stage_side(coll_gpu_operation_t *op, coll_gpu_staging_t *staging, int side)
{
    CUresult result = CUDA_SUCCESS;

    if (op->starting) {
        return CUDA_ERROR_NOT_READY; /* pinning, and copies of pageable memory, wait for the GPU */
    }
    if (!op->run.launched) {
        result = coll_gpu_staging_copy(staging, &op->call, op->memory, op->context, side);
        if (op->context == NULL) {
            return result;
        }
        if (result == CUDA_SUCCESS) {
            result = coll_gpu_mark_stream(op, op->context->stream);
        }
    }
    if (result == CUDA_SUCCESS) {
        result = coll_gpu_cuda.cuEventQuery(op->run.event);
    }
    op->run.launched = op->run.polls_event = result == CUDA_ERROR_NOT_READY;
    if (result != CUDA_SUCCESS && result != CUDA_ERROR_NOT_READY) {
        coll_gpu_cuda.cuStreamSynchronize(op->context->stream);
    }
    return result;
}

static bool step_stage_out(coll_gpu_operation_t *op)
{
    CUresult result = coll_gpu_stage_side(op, &op->staging, COLL_GPU_TARGET);

    if (result == CUDA_SUCCESS) {
        return coll_gpu_finish(op, MPI_SUCCESS);
    }
    return result != CUDA_ERROR_NOT_READY &&
           coll_gpu_give_up(op, coll_gpu_cuda_failed(op, "copying from the host", result));
}

bool coll_gpu_host_part_done(coll_gpu_operation_t *op, int error)
{
    coll_gpu_view_t target = op->call.view[COLL_GPU_TARGET];
    int alarm = coll_gpu_heed_alarms(op->group, &op->run.ticket);

    if (op->run.spoiled != MPI_SUCCESS) {
        error = op->run.spoiled;
    } else if (error == MPI_SUCCESS) {
        error = alarm;
    }
    if (op->run.verifying) {
        return coll_gpu_verify_pass(op, error);
    }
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

bool coll_gpu_step_call_stock(coll_gpu_operation_t *op)
{
    MPI_Request *request = &op->staging.request;
    int error = MPI_SUCCESS;

    if (!op->run.verifying && coll_gpu_needs_order(op->group, &op->call)) {
        return coll_gpu_go(op, coll_gpu_step_order);
    }
    if (op->call.form == COLL_GPU_BLOCKING) {
        op->run.awaits_caller = true;
        return coll_gpu_go(op, step_await_caller);
    }
    if (op->call.form == COLL_GPU_PERSISTENT) {
        error = coll_gpu_services.request_start(request);
    } else if (TAILQ_FIRST(&op->group->in_line) == op) {
        error = coll_gpu_services.stock(op->group->comm, &op->staging.call, request);
        if (!coll_gpu_verify_wants_more(op)) {
            coll_gpu_leave_line(op);
        }
    } else {
        return false;
    }
    return error != MPI_SUCCESS ? coll_gpu_finish(op, error) : coll_gpu_go(op, step_await_stock);
}

static bool spoil(coll_gpu_operation_t *op, coll_gpu_reason_t failure)
{
    op->run.spoiled = coll_gpu_error_of(failure);
    return coll_gpu_go(op, coll_gpu_step_raise_alarm);
}

static bool step_copy_in(coll_gpu_operation_t *op)
{
    CUresult result = coll_gpu_stage_side(op, &op->staging, COLL_GPU_SOURCE);

    if (result == CUDA_SUCCESS) {
        return coll_gpu_go(op, coll_gpu_step_call_stock);
    }
    return result != CUDA_ERROR_NOT_READY &&
           spoil(op, coll_gpu_cuda_failed(op, "copying to the host", result));
}

bool coll_gpu_step_stage(coll_gpu_operation_t *op)
{
    bool waits = coll_gpu_any_on_device(op->memory) && op->fault == COLL_GPU_NO_REASON;
    CUresult result = waits ? coll_gpu_poll_default_stream(op) : CUDA_SUCCESS;

    if (result == CUDA_ERROR_NOT_READY) {
        return false;
    }
    int error = coll_gpu_prepare_staging(op);
    if (error != MPI_SUCCESS) {
        return coll_gpu_finish(op, coll_gpu_group_desert(op->group, error));
    }
    if (result != CUDA_SUCCESS) {
        return spoil(op, coll_gpu_cuda_failed(op, "awaiting the default stream", result));
    }
    if (op->fault != COLL_GPU_NO_REASON) {
        return spoil(op, op->fault);
    }
    op->run.launched = false;
    op->run.spoiled = MPI_SUCCESS; /* a copy for coll_gpu_verify is of no use now */
    bool copies = coll_gpu_staging_has_copy(&op->staging, COLL_GPU_SEND) ||
                  coll_gpu_staging_has_copy(&op->staging, COLL_GPU_RECV);
    return coll_gpu_go(op, copies ? step_copy_in : coll_gpu_step_call_stock);
}
