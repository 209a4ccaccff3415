/*
 * The steps of coll_gpu_verify. Before a call, a rank copies its source to the host. If the GPU has
 * run the call, all ranks then make it again on those copies, and each compares its two results.
 *
 * The stock component sums in another order. So a floating-point sum is made a third time, on the
 * magnitudes, which bound the rounding errors.
 */
#include "coll_gpu/operation/compare.h"
#include "coll_gpu/operation/operation.h"

#include <inttypes.h>
#include <string.h>

typedef struct coll_gpu_evidence {
    coll_gpu_staging_t seen; /* the GPU's result */
    char *magnitudes[COLL_GPU_BUFFERS];
    int passes;
} evidence_t;

void coll_gpu_forget_evidence(coll_gpu_operation_t *op)
{
    evidence_t *evidence = op->run.evidence;

    if (evidence != NULL) {
        coll_gpu_staging_release(&evidence->seen);
        free(evidence->magnitudes[COLL_GPU_SEND]);
        free(evidence->magnitudes[COLL_GPU_RECV]);
        free(evidence);
        op->run.evidence = NULL;
    }
}

static bool step_copy_source(coll_gpu_operation_t *op)
{
    CUresult result = op->run.launched ? CUDA_SUCCESS : coll_gpu_poll_default_stream(op);

    if (result == CUDA_SUCCESS) {
        result = coll_gpu_stage_side(op, &op->staging, COLL_GPU_SOURCE);
    }
    if (result != CUDA_SUCCESS && result != CUDA_ERROR_NOT_READY) {
        coll_gpu_cuda_failed(op, "copying the source for coll_gpu_verify", result);
        op->run.spoiled = MPI_ERR_OTHER;
    }
    return result != CUDA_ERROR_NOT_READY && coll_gpu_go(op, coll_gpu_step_begin);
}

bool coll_gpu_step_keep_source(coll_gpu_operation_t *op)
{
    op->run.evidence = calloc(1, sizeof(evidence_t));
    if (op->run.evidence == NULL || coll_gpu_prepare_staging(op) != MPI_SUCCESS) {
        return coll_gpu_finish(op, coll_gpu_group_desert(op->group, MPI_ERR_NO_MEM));
    }
    bool copies = op->fault == COLL_GPU_NO_REASON;
    return coll_gpu_go(op, copies ? step_copy_source : coll_gpu_step_begin);
}

static bool is_float_sum(const coll_gpu_call_t *call)
{
    return call->arithmetic.op == COLL_GPU_SUM &&
           coll_gpu_element_is_floating(call->arithmetic.element);
}

/* Returns the first byte of the block at which the results differ, or its size. */
static uint64_t compare_block(const coll_gpu_operation_t *op, int index, uint64_t *size)
{
    evidence_t *evidence = op->run.evidence;
    const coll_gpu_call_t *twin[] = {&evidence->seen.call, &op->staging.call};
    coll_gpu_block_t block[2] = {0};

    for (int i = 0; i < 2; i++) {
        coll_gpu_elements_t elements;

        coll_gpu_view_elements(twin[i], twin[i]->view[COLL_GPU_TARGET], index, &elements);
        coll_gpu_elements_flatten(&elements, &block[i]);
    }
    *size = coll_gpu_min(block[0].bytes, block[1].bytes);
    for (uint64_t at = 0, bytes = 0; at < *size; at += bytes) {
        bytes = *size - at;
        uint64_t offset = (uint64_t)coll_gpu_pattern_locate(&block[0].pattern, at, &bytes);
        coll_gpu_results_t results = {op->call.arithmetic, op->group->members.size,
                                      (void *)(uintptr_t)(block[0].address + offset),
                                      (void *)(uintptr_t)(block[1].address + offset), bytes};
        uint64_t same = evidence->passes == 2 ? coll_gpu_bound_differences(&results)
                                              : coll_gpu_compare_results(&results);
        if (same < bytes) {
            return at + same;
        }
    }
    return *size;
}

static int compare(const coll_gpu_operation_t *op)
{
    coll_gpu_view_t view = op->call.view[COLL_GPU_TARGET];

    for (int i = 0; i < view.blocks && coll_gpu_staging_has_copy(&op->staging, view.buffer); i++) {
        uint64_t size = 0;
        uint64_t same = compare_block(op, i, &size);

        if (same < size) {
            coll_gpu_complain(
                op,
                "the result of the algorithm %s is not the host's, from byte %" PRIu64
                " of block %d (coll_gpu_verify). Check that nothing else used the "
                "buffers during the call. Open MPI's own result may also be the wrong one.",
                op->run.outcome.algorithm, same, i);
            return MPI_ERR_INTERN;
        }
    }
    return MPI_SUCCESS;
}

/* A sum's buffers are plain arrays. */
static char *array_of(const coll_gpu_operation_t *op, int buffer)
{
    return op->staging.call.buffer[buffer].base;
}

static bool keep_magnitudes(const coll_gpu_operation_t *op)
{
    for (int i = 0; i < COLL_GPU_BUFFERS; i++) {
        uint64_t bytes = op->memory[i].bytes;

        if (coll_gpu_staging_has_copy(&op->staging, i)) {
            op->run.evidence->magnitudes[i] = malloc(bytes);
            if (op->run.evidence->magnitudes[i] == NULL) {
                return false;
            }
            coll_gpu_take_magnitudes(op->call.arithmetic.element, array_of(op, i),
                                     op->run.evidence->magnitudes[i], bytes);
        }
    }
    return true;
}

bool coll_gpu_verify_wants_more(const coll_gpu_operation_t *op)
{
    return op->run.verifying && is_float_sum(&op->call) && op->run.evidence->passes == 0;
}

bool coll_gpu_verify_pass(coll_gpu_operation_t *op, int error)
{
    evidence_t *evidence = op->run.evidence;
    bool more = coll_gpu_verify_wants_more(op);

    evidence->passes++;
    if (op->run.error == MPI_SUCCESS) {
        op->run.error = error != MPI_SUCCESS ? error : compare(op);
    }
    if (!more) {
        return coll_gpu_finish(op, op->run.error);
    }
    for (int i = 0; i < COLL_GPU_BUFFERS; i++) {
        if (evidence->magnitudes[i] != NULL) {
            memcpy(array_of(op, i), evidence->magnitudes[i], op->memory[i].bytes);
        }
    }
    return coll_gpu_go(op, coll_gpu_step_call_stock);
}

static bool step_copy_result(coll_gpu_operation_t *op)
{
    CUresult result = op->run.spoiled == MPI_SUCCESS
                          ? coll_gpu_stage_side(op, &op->run.evidence->seen, COLL_GPU_RESULT)
                          : CUDA_SUCCESS;

    if (result != CUDA_SUCCESS && result != CUDA_ERROR_NOT_READY) {
        coll_gpu_cuda_failed(op, "copying the result for coll_gpu_verify", result);
        op->run.error = MPI_ERR_OTHER;
    }
    return result != CUDA_ERROR_NOT_READY &&
           coll_gpu_go(op, op->run.spoiled != MPI_SUCCESS ? coll_gpu_step_raise_alarm
                                                          : coll_gpu_step_call_stock);
}

bool coll_gpu_step_verify(coll_gpu_operation_t *op)
{
    op->run.verifying = true;
    op->run.commitments++;
    op->run.launched = false;
    if (coll_gpu_staging_prepare(&op->run.evidence->seen, &op->call, op->memory, COLL_GPU_PINNED) !=
            MPI_SUCCESS ||
        (is_float_sum(&op->call) && !keep_magnitudes(op))) {
        return coll_gpu_finish(op, coll_gpu_group_desert(op->group, MPI_ERR_NO_MEM));
    }
    return coll_gpu_go(op, step_copy_result);
}
