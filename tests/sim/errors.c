/* Names and descriptions of the errors that the simulator returns. */
#include "driver.h"

typedef struct error {
    CUresult code;
    const char *name;
    const char *text;
} error_row_t;

#define NAMED(code) code, #code

static const error_row_t errors[] = {
    {NAMED(CUDA_SUCCESS), "no error"},
    {NAMED(CUDA_ERROR_INVALID_VALUE), "invalid argument"},
    {NAMED(CUDA_ERROR_OUT_OF_MEMORY), "out of memory"},
    {NAMED(CUDA_ERROR_NOT_INITIALIZED), "initialization error"},
    {NAMED(CUDA_ERROR_DEINITIALIZED), "driver shutting down"},
    {NAMED(CUDA_ERROR_NO_DEVICE), "no CUDA-capable device is detected"},
    {NAMED(CUDA_ERROR_INVALID_DEVICE), "invalid device ordinal"},
    {NAMED(CUDA_ERROR_INVALID_CONTEXT), "invalid device context"},
    {NAMED(CUDA_ERROR_MAP_FAILED), "mapping of buffer object failed"},
    {NAMED(CUDA_ERROR_PEER_ACCESS_UNSUPPORTED), "peer access is not supported between the devices"},
    {NAMED(CUDA_ERROR_OPERATING_SYSTEM), "OS call failed"},
    {NAMED(CUDA_ERROR_INVALID_HANDLE), "invalid resource handle"},
    {NAMED(CUDA_ERROR_NOT_FOUND), "named symbol not found"},
    {NAMED(CUDA_ERROR_NOT_READY), "device not ready"},
    {NAMED(CUDA_ERROR_ILLEGAL_ADDRESS), "an illegal memory access was encountered"},
    {NAMED(CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED), "peer access is already enabled"},
    {NAMED(CUDA_ERROR_PEER_ACCESS_NOT_ENABLED), "peer access has not been enabled"},
    {NAMED(CUDA_ERROR_CONTEXT_IS_DESTROYED), "context is destroyed"},
    {NAMED(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED), "the memory range is already mapped"},
    {NAMED(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED), "the pointer is not to registered memory"},
    {NAMED(CUDA_ERROR_MISALIGNED_ADDRESS), "misaligned address"},
    {NAMED(CUDA_ERROR_NOT_PERMITTED), "operation not permitted"},
    {NAMED(CUDA_ERROR_NOT_SUPPORTED), "operation not supported"},
    {NAMED(CUDA_ERROR_ILLEGAL_STATE), "the operation cannot be performed in the present state"},
    {NAMED(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED), "not permitted while a stream is capturing"},
    {NAMED(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED), "an earlier error has spoiled the capture"},
    {NAMED(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT), "the legacy stream would depend on a capture"},
    {NAMED(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD), "another thread began the capture"},
    {NAMED(CUDA_ERROR_UNKNOWN), "unknown error"},
};

static const error_row_t *find(CUresult code)
{
    for (size_t i = 0; i < sizeof errors / sizeof *errors; i++) {
        if (errors[i].code == code) {
            return &errors[i];
        }
    }
    return NULL;
}

CUresult cuGetErrorName(CUresult error, const char **pStr)
{
    SIM_ENTER(SIM_NEED_NOTHING);
    SIM_REQUIRE(pStr);
    const error_row_t *row = find(error);
    *pStr = row ? row->name : NULL;
    return row ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult error, const char **pStr)
{
    SIM_ENTER(SIM_NEED_NOTHING);
    SIM_REQUIRE(pStr);
    const error_row_t *row = find(error);
    *pStr = row ? row->text : NULL;
    return row ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
