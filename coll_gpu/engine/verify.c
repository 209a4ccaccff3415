/*
 * coll_gpu_verify. Before a call, a rank copies its source to the host. If the GPU has run the
 * call, all ranks then make it again on those copies, and each compares its two results.
 *
 * The stock component sums in another order. So a floating-point sum is made a third time, on the
 * magnitudes, which bound the rounding errors.
 */
#include "coll_gpu/engine/compare.h"
#include "coll_gpu/engine/run.h"
#include "coll_gpu/task/stock.h"

#include <inttypes.h>

enum {
    BEGIN,
    COPY_RESULT,
    POISON,
    CALL_STOCK
};

struct coll_gpu_verification {
    coll_gpu_host_copy_t seen; /* the GPU's result */
    char *magnitudes[COLL_GPU_BUFFERS];
    int stock_calls;
    int error; /* the first */
};

void coll_gpu_verify_destroy(coll_gpu_verification_t **made)
{
    if (*made != NULL) {
        coll_gpu_host_copy_release(&(*made)->seen);
        free((*made)->magnitudes[COLL_GPU_SEND]);
        free((*made)->magnitudes[COLL_GPU_RECV]);
        free(*made);
        *made = NULL;
    }
}

coll_gpu_status_t coll_gpu_verify_keep_source(coll_gpu_task_t *task, coll_gpu_verification_t **made)
{
    if (*made == NULL && (!coll_gpu_task_prepare_host_copy(task, true) ||
                          (*made = calloc(1, sizeof **made)) == NULL)) {
        return coll_gpu_task_abandon(task);
    }
    if (task->fault != COLL_GPU_NO_REASON) {
        return COLL_GPU_DONE;
    }
    coll_gpu_status_t status = coll_gpu_work_poll_default_stream(&task->work);
    if (status == COLL_GPU_DONE) {
        status = coll_gpu_task_transfer(task, &task->host_copy, COLL_GPU_SOURCE);
    }
    (*made)->error = coll_gpu_error_of(
        coll_gpu_task_check(task, "copying the source for coll_gpu_verify", status));
    return status == COLL_GPU_IN_PROGRESS ? status : COLL_GPU_DONE;
}

static bool is_float_sum(const coll_gpu_call_t *call)
{
    return call->arithmetic.op == COLL_GPU_SUM &&
           coll_gpu_element_is_floating(call->arithmetic.element);
}

/* Returns the first byte of the block at which the results differ, or its size. */
static uint64_t compare_block(const coll_gpu_task_t *task, coll_gpu_verification_t *verification,
                              int index, uint64_t *size)
{
    const coll_gpu_call_t *on_host[] = {&verification->seen.call, &task->host_copy.call};
    coll_gpu_block_t block[2] = {0};

    for (int i = 0; i < 2; i++) {
        coll_gpu_elements_t elements;

        coll_gpu_view_elements(on_host[i], on_host[i]->view[COLL_GPU_TARGET], index, &elements);
        coll_gpu_elements_flatten(&elements, &block[i]);
    }
    *size = coll_gpu_min(block[0].bytes, block[1].bytes);
    for (uint64_t at = 0, bytes = 0; at < *size; at += bytes) {
        bytes = *size - at;
        uint64_t offset = (uint64_t)coll_gpu_pattern_locate(&block[0].pattern, at, &bytes);
        coll_gpu_results_t results = {task->call.arithmetic, task->team->members.size,
                                      (void *)(uintptr_t)(block[0].address + offset),
                                      (void *)(uintptr_t)(block[1].address + offset), bytes};
        uint64_t same = verification->stock_calls == 2 ? coll_gpu_bound_differences(&results)
                                                       : coll_gpu_compare_results(&results);
        if (same < bytes) {
            return at + same;
        }
    }
    return *size;
}

static int compare(const coll_gpu_task_t *task, coll_gpu_verification_t *verification)
{
    coll_gpu_view_t view = task->call.view[COLL_GPU_TARGET];

    for (int i = 0; i < view.blocks && coll_gpu_host_copy_has(&task->host_copy, view.buffer); i++) {
        uint64_t size = 0;
        uint64_t same = compare_block(task, verification, i, &size);

        if (same < size) {
            coll_gpu_task_log(
                task,
                "the result of the algorithm %s is not the host's, from byte %" PRIu64
                " of block %d (coll_gpu_verify). Check that nothing else used the "
                "buffers during the call. Open MPI's own result may also be the wrong one.",
                task->outcome.algorithm, same, i);
            return MPI_ERR_INTERN;
        }
    }
    return MPI_SUCCESS;
}

/* A sum's buffers are plain arrays. */
static bool keep_magnitudes(const coll_gpu_task_t *task, coll_gpu_verification_t *verification)
{
    for (int i = 0; i < COLL_GPU_BUFFERS; i++) {
        uint64_t bytes = task->memory[i].bytes;

        if (coll_gpu_host_copy_has(&task->host_copy, i)) {
            verification->magnitudes[i] = malloc(bytes);
            if (verification->magnitudes[i] == NULL) {
                return false;
            }
            coll_gpu_take_magnitudes(task->call.arithmetic.element,
                                     task->host_copy.call.buffer[i].base,
                                     verification->magnitudes[i], bytes);
        }
    }
    return true;
}

static coll_gpu_status_t begin(coll_gpu_task_t *task, coll_gpu_verification_t *verification)
{
    if (!coll_gpu_host_copy_prepare(&verification->seen, &task->call, task->memory,
                                    &(coll_gpu_copy_rules_t){.least = COLL_GPU_PINNED}) ||
        (is_float_sum(&task->call) && !keep_magnitudes(task, verification))) {
        return coll_gpu_task_abandon(task);
    }
    return coll_gpu_task_go(task, verification->error != MPI_SUCCESS ? POISON : COPY_RESULT);
}

static coll_gpu_status_t copy_result(coll_gpu_task_t *task, coll_gpu_verification_t *verification)
{
    coll_gpu_status_t status = coll_gpu_task_transfer(task, &verification->seen, COLL_GPU_RESULT);

    verification->error = coll_gpu_error_of(
        coll_gpu_task_check(task, "copying the result for coll_gpu_verify", status));
    return status == COLL_GPU_IN_PROGRESS ? status : coll_gpu_task_go(task, CALL_STOCK);
}

/* A rank that has found a difference still takes part in the second call. */
static coll_gpu_status_t call_stock(coll_gpu_task_t *task, coll_gpu_verification_t *verification)
{
    bool another = is_float_sum(&task->call) && verification->stock_calls == 0;

    if (coll_gpu_task_call_stock(task, another) == COLL_GPU_IN_PROGRESS) {
        return COLL_GPU_IN_PROGRESS;
    }
    verification->stock_calls++;
    if (verification->error == MPI_SUCCESS) {
        verification->error =
            task->error != MPI_SUCCESS ? task->error : compare(task, verification);
    }
    for (int i = 0; another && i < COLL_GPU_BUFFERS; i++) {
        if (verification->magnitudes[i] != NULL) {
            memcpy(task->host_copy.call.buffer[i].base, verification->magnitudes[i],
                   task->memory[i].bytes);
        }
    }
    return another ? coll_gpu_task_go(task, task->phase)
                   : coll_gpu_task_end(task, verification->error);
}

coll_gpu_status_t coll_gpu_verify_check(coll_gpu_task_t *task,
                                        coll_gpu_verification_t *verification)
{
    switch (task->phase) {
    case BEGIN:
        return begin(task, verification);
    case COPY_RESULT:
        return copy_result(task, verification);
    case POISON:
        return coll_gpu_task_send_poison(task) ? coll_gpu_task_go(task, CALL_STOCK)
                                               : COLL_GPU_IN_PROGRESS;
    default:
        return call_stock(task, verification);
    }
}
