#include "coll_gpu/memory/bank.h"

#include "coll_gpu/util.h"

static coll_gpu_bank_t *own_banks;
static coll_gpu_bank_t *peer_banks; /* on the host */

static coll_gpu_reason_t reason_of_export(CUresult result)
{
    return result == CUDA_SUCCESS ? COLL_GPU_NO_REASON
                                  : coll_gpu_driver_refusal(result, COLL_GPU_NO_IPC);
}

static coll_gpu_reason_t make_on_device(coll_gpu_bank_t *bank)
{
    coll_gpu_memory_t memory = {0};
    CUdeviceptr base = 0;

    if (coll_gpu_cuda.cuMemAlloc(&base, bank->bytes) != CUDA_SUCCESS) {
        return COLL_GPU_OUT_OF_MEMORY;
    }
    coll_gpu_survey_address(base, &memory);
    CUresult result = memory.exportable ? coll_gpu_ipc_export(&memory.allocation, &bank->exported)
                                        : CUDA_ERROR_NOT_SUPPORTED;
    if (result != CUDA_SUCCESS) {
        coll_gpu_cuda.cuMemFree(base);
    }
    return reason_of_export(result);
}

static coll_gpu_reason_t make_on_host(coll_gpu_bank_t *bank)
{
    int id = 0;

    if (!coll_gpu_region_share(bank->bytes, &id, &bank->region)) {
        return COLL_GPU_NO_SHARED_MEMORY;
    }
    bank->exported.owner = coll_gpu_random();
    bank->exported.allocation = (coll_gpu_allocation_t){.id = (uint64_t)id, .size = bank->bytes};
    return COLL_GPU_NO_REASON;
}

static coll_gpu_reason_t add_own(coll_gpu_context_t *context, uint64_t bytes)
{
    coll_gpu_bank_t *bank = calloc(1, sizeof *bank);

    if (bank == NULL) {
        return COLL_GPU_OUT_OF_MEMORY;
    }
    bank->bytes = bytes;
    coll_gpu_reason_t refusal = context != NULL ? make_on_device(bank) : make_on_host(bank);
    if (refusal != COLL_GPU_NO_REASON) {
        free(bank);
        return refusal;
    }
    bank->context = context;
    bank->next = own_banks;
    own_banks = bank;
    return COLL_GPU_NO_REASON;
}

coll_gpu_reason_t coll_gpu_bank_find(coll_gpu_context_t *context, uint64_t bytes,
                                     coll_gpu_bank_t **bank, uint64_t *address)
{
    coll_gpu_bank_t *found = own_banks;

    bytes = coll_gpu_round_up(bytes, COLL_GPU_ALLOCATION_BLOCK);
    while (found != NULL && (found->context != context || found->bytes != bytes)) {
        found = found->next;
    }
    if (found == NULL) {
        coll_gpu_reason_t refusal = add_own(context, bytes);
        if (refusal != COLL_GPU_NO_REASON) {
            return refusal;
        }
        found = own_banks;
    }
    *bank = found;
    if (context == NULL) {
        *address = coll_gpu_region_pin(&found->region);
        return *address != 0 ? COLL_GPU_NO_REASON : COLL_GPU_OUT_OF_MEMORY;
    }
    /* Again each time, since another allocation may have taken its entry in the catalog. */
    coll_gpu_allocation_t allocation = found->exported.allocation;
    *address = allocation.base;
    return reason_of_export(coll_gpu_ipc_export(&allocation, &found->exported));
}

coll_gpu_region_t *coll_gpu_bank_reach_host(const coll_gpu_export_t *exported)
{
    coll_gpu_bank_t *bank = peer_banks;

    while (bank != NULL && bank->exported.owner != exported->owner) {
        bank = bank->next;
    }
    if (bank == NULL) {
        bank = calloc(1, sizeof *bank);
        if (bank == NULL || !coll_gpu_region_attach((int)exported->allocation.id, &bank->region)) {
            free(bank);
            return NULL;
        }
        bank->exported = *exported;
        bank->next = peer_banks;
        peer_banks = bank;
    }
    return &bank->region;
}

static void free_banks(coll_gpu_bank_t **banks)
{
    while (*banks != NULL) {
        coll_gpu_bank_t *bank = *banks;

        if (bank->context == NULL) {
            coll_gpu_region_unmap(&bank->region);
        } else if (coll_gpu_context_is_alive(bank->context)) {
            coll_gpu_scope_t scope = coll_gpu_context_enter(bank->context->handle);
            coll_gpu_cuda.cuMemFree(bank->exported.allocation.base);
            coll_gpu_context_leave(scope);
        }
        *banks = bank->next;
        free(bank);
    }
}

void coll_gpu_bank_free_all(void)
{
    free_banks(&own_banks);
    free_banks(&peer_banks);
}
