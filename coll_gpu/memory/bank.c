#include "coll_gpu/memory/bank.h"

#include "coll_gpu/settings.h"
#include "coll_gpu/util.h"

/* Smaller allocations share a block with others, which an export would expose too. */
#define ALLOCATION_BLOCK (2 * COLL_GPU_MIB)

static coll_gpu_bank_t *banks;

static coll_gpu_reason_t allocate(coll_gpu_export_t *exported)
{
    size_t bytes = coll_gpu_round_up(coll_gpu_settings.bank_bytes, ALLOCATION_BLOCK);
    coll_gpu_memory_t memory = {0};
    CUdeviceptr base = 0;

    if (coll_gpu_cuda.cuMemAlloc(&base, bytes) != CUDA_SUCCESS) {
        return COLL_GPU_OUT_OF_MEMORY;
    }
    coll_gpu_survey_address(base, &memory);
    if (coll_gpu_ipc_export(&memory.allocation, exported) != CUDA_SUCCESS) {
        coll_gpu_cuda.cuMemFree(base);
        return COLL_GPU_NO_IPC;
    }
    return COLL_GPU_NO_REASON;
}

coll_gpu_reason_t coll_gpu_bank_find(coll_gpu_context_t *context, coll_gpu_bank_t **bank)
{
    for (*bank = banks; *bank != NULL; *bank = (*bank)->next) {
        if ((*bank)->context == context) {
            return COLL_GPU_NO_REASON;
        }
    }

    coll_gpu_bank_t *made = calloc(1, sizeof *made);
    coll_gpu_reason_t reason = made != NULL ? allocate(&made->exported) : COLL_GPU_OUT_OF_MEMORY;
    if (reason != COLL_GPU_NO_REASON) {
        free(made);
        return reason;
    }
    made->context = context;
    made->next = banks;
    *bank = banks = made;
    return COLL_GPU_NO_REASON;
}

void coll_gpu_bank_free_all(void)
{
    while (banks != NULL) {
        coll_gpu_bank_t *bank = banks;

        if (coll_gpu_context_is_alive(bank->context)) {
            bool entered = coll_gpu_context_enter(bank->context->handle);
            coll_gpu_cuda.cuMemFree(bank->exported.allocation.base);
            coll_gpu_context_leave(entered);
        }
        banks = bank->next;
        free(bank);
    }
}
