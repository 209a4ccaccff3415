/*
 * Checks a task's buffers, and finds and readies the context in which it will work.
 */
#include "coll_gpu/engine/run.h"

#include <inttypes.h>

void coll_gpu_buffers_preload(const coll_gpu_settings_t *settings)
{
    coll_gpu_context_t *context = coll_gpu_context_current();

    if (context != NULL) {
        coll_gpu_scope_t scope = coll_gpu_context_use(context);
        /* The first call that needs them explains a failure. */
        coll_gpu_context_load(context, coll_gpu_settings_kernel_sets(settings));
        coll_gpu_context_leave(scope);
    }
}

static void explain_missing_kernels(void)
{
    static bool explained;
    const char *cause = coll_gpu_driver_error(COLL_GPU_FAILED);
    char message[400];
    int toolkit = 0;
    int driver = 0;

    if (explained) {
        return;
    }
    explained = true;
    coll_gpu_driver_versions(&toolkit, &driver);
    snprintf(message, sizeof message,
             "the kernels cannot be loaded (%s), so calls on device buffers are slow: they go "
             "through the host. The kernels were built with CUDA %d.%d, and the driver is for CUDA "
             "%d.%d. Update the driver, or build coll/gpu with a Toolkit no newer than it and with "
             "--with-cuda-arch for this GPU.",
             cause, toolkit / 1000, toolkit % 1000 / 10, driver / 1000, driver % 1000 / 10);
    coll_gpu_services.warn(message);
}

/* The task works in the context of its device memory, or else in that of its pinned memory. */
static coll_gpu_status_t find_contexts(coll_gpu_memory_t *buffers, coll_gpu_context_t *found[2])
{
    bool on_device = coll_gpu_any_on_device(buffers);

    for (int i = 0; i < COLL_GPU_BUFFERS; i++) {
        coll_gpu_memory_t *memory = &buffers[i];
        coll_gpu_context_t *context = found[0];

        if (on_device ? !coll_gpu_memory_on_device(memory) : memory->kind != COLL_GPU_PINNED) {
            continue;
        }
        /* Memory of no context can be used in that of the other buffer. */
        const coll_gpu_memory_t *other = &buffers[COLL_GPU_BUFFERS - 1 - i];
        bool borrows = memory->context == NULL && coll_gpu_memory_on_device(other) &&
                       other->device == memory->device;
        coll_gpu_context_handle_t handle = borrows ? other->context : memory->context;
        if (context == NULL || context->handle != handle) {
            COLL_GPU_TRY(coll_gpu_context_find(handle, memory->device, &context));
        }
        if (on_device && context->device != memory->device) {
            memory->kind = COLL_GPU_PARTLY_FOREIGN;
        }
        if (found[0] == NULL) {
            found[0] = context;
        } else if (context != found[0] && on_device) {
            found[1] = context;
            memory->kind = COLL_GPU_PARTLY_FOREIGN;
        }
    }
    return COLL_GPU_DONE;
}

/* Open MPI takes the bytes for unsigned chars, and so would silently ruin a tensor of bfloat16. */
static bool computes_on_bytes(const coll_gpu_call_t *call)
{
    coll_gpu_op_t op = call->arithmetic.op;

    return call->untyped && op != COLL_GPU_BAND && op != COLL_GPU_BOR && op != COLL_GPU_BXOR &&
           op != COLL_GPU_USER_OP;
}

static coll_gpu_reason_t find_fault(const coll_gpu_task_t *task)
{
    const coll_gpu_ordering_t *ordering = coll_gpu_team_ordering(task->team, &task->call);

    if (ordering != NULL && ordering->fault != COLL_GPU_NO_REASON &&
        coll_gpu_any_on_device(task->memory)) {
        return ordering->fault;
    }
    for (int i = 0; i < COLL_GPU_BUFFERS; i++) {
        const coll_gpu_memory_t *memory = &task->memory[i];
        const char *name = i == COLL_GPU_SEND ? "send" : "receive";

        if (memory->kind == COLL_GPU_UNKNOWN) {
            coll_gpu_task_log(task,
                              "CUDA cannot say what memory the %s buffer is in. Check that it is "
                              "valid, and that no earlier kernel has faulted.",
                              name);
            return COLL_GPU_DEVICE_FAILED;
        }
        if (memory->kind == COLL_GPU_OVERRUN) {
            coll_gpu_task_log(task,
                              "the %s buffer spans %" PRIu64 " bytes from %#" PRIx64
                              ", and runs past its allocation of %" PRIu64 " bytes at %#" PRIx64
                              ". Check its counts, displacements and datatypes.",
                              name, memory->high - memory->low, memory->low,
                              memory->allocation.size, memory->allocation.base);
            return COLL_GPU_BAD_BUFFER;
        }
    }
    if (computes_on_bytes(&task->call) && coll_gpu_any_on_device(task->memory)) {
        coll_gpu_task_log(task,
                          "MPI_BYTE has no arithmetic: MPI allows only MPI_BAND, MPI_BOR and "
                          "MPI_BXOR on it. mpi4py passes it for a type that MPI lacks, such as "
                          "bfloat16. For that, pass the type and op of coll_gpu_half.h or of "
                          "Python's coll_gpu; for "
                          "8-bit integers pass MPI_UINT8_T.");
        return COLL_GPU_BAD_OP;
    }
    return COLL_GPU_NO_REASON;
}

static void ready_context(coll_gpu_task_t *task, coll_gpu_context_t *context)
{
    coll_gpu_scope_t scope = coll_gpu_context_use(context);

    if (context != NULL && coll_gpu_any_on_device(task->memory) &&
        coll_gpu_context_load(context, coll_gpu_settings_kernel_sets(&task->team->settings)) ==
            COLL_GPU_FAILED) {
        explain_missing_kernels();
    }
    /* Pinned memory that is not portable, or has another address on the device, is of no use. */
    for (coll_gpu_memory_t *memory = task->memory; memory < task->memory + COLL_GPU_BUFFERS;
         memory++) {
        if (memory->kind == COLL_GPU_PINNED && task->fault == COLL_GPU_NO_REASON &&
            (context == NULL ||
             coll_gpu_host_address((void *)(uintptr_t)memory->low) != memory->low)) {
            memory->kind = COLL_GPU_PAGEABLE;
        }
    }
    coll_gpu_context_leave(scope);
}

void coll_gpu_buffers_check(coll_gpu_task_t *task)
{
    coll_gpu_context_t *context[2] = {NULL, NULL};
    bool on_device = coll_gpu_any_on_device(task->memory);

    task->fault = find_fault(task);

    coll_gpu_status_t status =
        task->fault == COLL_GPU_NO_REASON ? find_contexts(task->memory, context) : COLL_GPU_DONE;
    if (status != COLL_GPU_DONE) {
        context[0] = context[1] = NULL;
        /* A call on the host needs no context. Stock code makes such calls on our pinned copies. */
        task->fault = on_device
                          ? coll_gpu_task_check(task, "looking for the buffers' context", status)
                          : COLL_GPU_NO_REASON;
    }
    coll_gpu_work_set_contexts(&task->work, context[0], context[1]);

    if (coll_gpu_any_is(task->memory, COLL_GPU_PINNED) ||
        (context[0] != NULL && (coll_gpu_settings_kernel_sets(&task->team->settings) &
                                ~context[0]->kernels_loaded) != 0)) {
        ready_context(task, context[0]);
    }
}
