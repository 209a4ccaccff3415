#include "coll_gpu/call/error.h"

#include "coll_gpu/device/driver.h"

#include <stdarg.h>
#include <stdio.h>

#define SAME " All ranks must pass the same."

void coll_gpu_log_call_error(coll_gpu_comm_t *comm, const coll_gpu_call_t *call, const char *format,
                             ...)
{
    char message[1500];
    int length =
        snprintf(message, sizeof message, "%s: ", coll_gpu_collective_name(call->collective->id));
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message + length, sizeof message - (size_t)length, format, arguments);
    va_end(arguments);
    coll_gpu_services.log_error(comm, message);
}

coll_gpu_reason_t coll_gpu_check_device(coll_gpu_comm_t *comm, const coll_gpu_call_t *call,
                                        const char *doing, coll_gpu_status_t status)
{
    if (!coll_gpu_went_wrong(status)) {
        return COLL_GPU_NO_REASON;
    }
    coll_gpu_log_call_error(comm, call,
                            "CUDA failed while %s: %s. Check that the buffers are valid, and that "
                            "no earlier kernel has faulted.",
                            doing, coll_gpu_driver_error(status));
    return COLL_GPU_DEVICE_FAILED;
}

int coll_gpu_error_of(coll_gpu_reason_t failure)
{
    switch (failure) {
    case COLL_GPU_NO_REASON:
        return MPI_SUCCESS;
    case COLL_GPU_MISMATCHED_SIZES:
        return MPI_ERR_TRUNCATE;
    case COLL_GPU_MISMATCHED_CALLS:
    case COLL_GPU_MISMATCHED_SETTINGS:
        return MPI_ERR_ARG;
    case COLL_GPU_BAD_BUFFER:
        return MPI_ERR_BUFFER;
    case COLL_GPU_BAD_OP:
        return MPI_ERR_OP;
    default:
        return MPI_ERR_OTHER;
    }
}

bool coll_gpu_explain_difference(coll_gpu_comm_t *comm, const coll_gpu_call_t *call, int rank,
                                 coll_gpu_signature_t theirs)
{
    static const char *const ops[] = {"none",     "MPI_SUM",    "MPI_PROD",   "MPI_MIN",  "MPI_MAX",
                                      "MPI_LAND", "MPI_LOR",    "MPI_LXOR",   "MPI_BAND", "MPI_BOR",
                                      "MPI_BXOR", "MPI_MINLOC", "MPI_MAXLOC", "a user's"};
#define X(name, type, extent, data) #name,
    static const char *const elements[] = {COLL_GPU_ELEMENTS(X) "one that the GPU lacks"};
#undef X
    _Static_assert(sizeof ops / sizeof *ops == COLL_GPU_USER_OP + 1, "each op has its name");

    if (theirs.collective != call->collective->id || theirs.form != call->form) {
        coll_gpu_log_call_error(
            comm, call, "rank %d called %s%s instead. All ranks must make the same call.", rank,
            theirs.collective == call->collective->id ? "another form of " : "",
            coll_gpu_collective_name(theirs.collective));
    } else if (theirs.root != call->root) {
        coll_gpu_log_call_error(comm, call, "the root is %d here and %d on rank %d." SAME,
                                call->root, theirs.root, rank);
    } else if (theirs.op != call->arithmetic.op) {
        coll_gpu_log_call_error(comm, call, "the op is %s here and %s on rank %d." SAME,
                                ops[call->arithmetic.op], ops[theirs.op], rank);
    } else if (theirs.element != call->arithmetic.element) {
        coll_gpu_log_call_error(comm, call, "the element type is %s here and %s on rank %d." SAME,
                                elements[call->arithmetic.element], elements[theirs.element], rank);
    } else {
        return false;
    }
    return true;
}
