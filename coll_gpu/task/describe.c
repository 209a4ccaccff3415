/*
 * Turns a call into what this rank will post: its attributes, exports and buffer layout.
 */
#include "coll_gpu/task/slot.h"

/* `reason` is one for which the side is known to need the bank. */
static void expose_or_bank(coll_gpu_task_t *task, int side, coll_gpu_reason_t reason)
{
    const coll_gpu_allocation_t *allocation =
        &task->memory[task->call.view[side].buffer].allocation;
    coll_gpu_description_t *own = &task->own;

    if (reason == COLL_GPU_NO_REASON &&
        coll_gpu_ipc_export(allocation, &own->exported[side]) == COLL_GPU_DONE) {
        own->attributes.exposed = true;
        coll_gpu_quota_charge(task->work.context, allocation);
    } else {
        own->attributes.why_banked =
            coll_gpu_max(own->attributes.why_banked,
                         reason != COLL_GPU_NO_REASON ? reason : COLL_GPU_NOT_MAPPABLE);
        own->attributes.banked_blocks[side] =
            (uint8_t)coll_gpu_min(own->layout->side[side].blocks, UINT8_MAX);
    }
}

static bool describe_side(coll_gpu_task_t *task, int index, const coll_gpu_reason_t *why_banked)
{
    const coll_gpu_call_t *call = &task->call;
    coll_gpu_description_t *own = &task->own;
    const coll_gpu_neighbors_t *neighbors = call->members->neighbors;
    coll_gpu_view_t view = call->view[index];
    coll_gpu_side_t *side = &own->layout->side[index];
    coll_gpu_reason_t reason =
        coll_gpu_max(why_banked[view.buffer],
                     index == COLL_GPU_TARGET && call->banks_target ? COLL_GPU_IN_PLACE : 0);
    uint64_t largest = 0;

    *side =
        (coll_gpu_side_t){.blocks = view.blocks,
                          .uniform = call->buffer[view.buffer].counts == NULL && neighbors == NULL};
    int rows = side->uniform ? view.blocks > 0 : view.blocks;
    for (int row = 0; row < rows; row++) {
        coll_gpu_block_t *block = &own->layout->block[row][index];
        coll_gpu_elements_t elements;

        coll_gpu_view_elements(call, view, row, &elements);
        /* A reduction moves whole elements, and its kernel leaves their padding alone. */
        if (call->op != NULL) {
            elements.info.size = (size_t)elements.info.extent;
            elements.info.dense = true;
        }
        if (!coll_gpu_elements_flatten(&elements, block)) {
            return false;
        }
        block->neighbor = neighbors != NULL ? neighbors->rank[view.buffer][row] : MPI_PROC_NULL;
        side->step = side->uniform ? (int64_t)elements.count * elements.info.extent : 0;
        reason = coll_gpu_max(reason, block->pattern.table != NULL ? COLL_GPU_IRREGULAR_TYPE : 0);
        own->irregular |= block->pattern.table != NULL;
        largest = coll_gpu_max(largest, block->bytes);
    }
    own->layout->rows = (int)coll_gpu_max(own->layout->rows, rows);
    own->attributes.largest_block = coll_gpu_max(own->attributes.largest_block, largest);
    if (largest > 0 && call->members->size > 1) {
        expose_or_bank(task, index, reason);
    }
    return true;
}

/* Whether a buffer that is not mapped can go through a bank, at little cost. */
static bool has_banks(const coll_gpu_task_t *task)
{
    return task->team->members.size > 1 && task->team->bootstrap.reason == COLL_GPU_NO_REASON &&
           !coll_gpu_task_runs(task, COLL_GPU_PAIRWISE);
}

/* Whether peers should be spared mapping the buffer. A persistent call will use it again. */
static bool is_short_lived(const coll_gpu_task_t *task, int buffer)
{
    const coll_gpu_memory_t *memory = &task->memory[buffer];

    return memory->exportable && memory->bytes <= task->team->settings.new_buffer_max &&
           task->call.form != COLL_GPU_PERSISTENT && task->team->members.size > 1 &&
           coll_gpu_task_runs(task, COLL_GPU_TOGETHER) &&
           coll_gpu_churn_expects_one_use(memory->allocation.id) && has_banks(task);
}

/* Peers could not keep it mapped, and mapping it for each call costs more than the bank. */
static bool outgrows_cache(const coll_gpu_task_t *task, int buffer)
{
    const coll_gpu_memory_t *memory = &task->memory[buffer];
    uint64_t budget = memory->exportable ? coll_gpu_ipc_budget(task->work.context) : 0;

    return budget > 0 && memory->allocation.size > budget && has_banks(task);
}

/* Why peers will not map a buffer, whatever its datatypes. `is_new` is as for is_short_lived. */
static coll_gpu_reason_t why_private(const coll_gpu_task_t *task, int buffer, bool is_new)
{
    const coll_gpu_memory_t *memory = &task->memory[buffer];

    if (task->own.attributes.no_ipc || coll_gpu_task_runs(task, COLL_GPU_ON_HOST)) {
        return task->own.attributes.no_ipc ? COLL_GPU_NO_IPC : COLL_GPU_BY_REQUEST;
    }
    if (!memory->exportable) {
        return COLL_GPU_NOT_MAPPABLE;
    }
    if (outgrows_cache(task, buffer)) {
        return COLL_GPU_LARGE_ALLOCATION;
    }
    return is_new ? COLL_GPU_NEW_BUFFER : COLL_GPU_NO_REASON;
}

static coll_gpu_reason_t describe_buffers(coll_gpu_task_t *task)
{
    const coll_gpu_memory_t *memory = task->memory;
    coll_gpu_attributes_t *attributes = &task->own.attributes;

    attributes->no_ipc = task->team->ipc_failed && has_banks(task);

    bool together = memory[COLL_GPU_SEND].exportable && memory[COLL_GPU_RECV].exportable &&
                    memory[COLL_GPU_SEND].allocation.id == memory[COLL_GPU_RECV].allocation.id;
    bool new_send = is_short_lived(task, COLL_GPU_SEND);
    bool new_recv =
        together ? new_send && memory[COLL_GPU_RECV].bytes <= task->team->settings.new_buffer_max
                 : is_short_lived(task, COLL_GPU_RECV);
    const coll_gpu_reason_t why_banked[COLL_GPU_BUFFERS] = {
        why_private(task, COLL_GPU_SEND, new_send), why_private(task, COLL_GPU_RECV, new_recv)};

    for (int i = 0; i < COLL_GPU_BUFFERS; i++) {
        attributes->suits_cpu |= coll_gpu_host_copy_suits_cpu(&memory[i], task->work.context);
    }
    task->own.layout->in_place = coll_gpu_call_in_place(&task->call);
    if (coll_gpu_any_is(memory, COLL_GPU_PARTLY_FOREIGN)) {
        return COLL_GPU_SEVERAL_CONTEXTS;
    }
    return describe_side(task, COLL_GPU_SOURCE, why_banked) &&
                   describe_side(task, COLL_GPU_TARGET, why_banked)
               ? COLL_GPU_NO_REASON
               : COLL_GPU_OUT_OF_MEMORY;
}

uint32_t coll_gpu_task_item_on_host(const coll_gpu_task_t *task)
{
    coll_gpu_type_info_t info;

    coll_gpu_services.type_info(task->call.buffer[COLL_GPU_RECV].type, &info);
    bool plain_device =
        coll_gpu_any_on_device(task->memory) && !coll_gpu_any_pageable(task->memory);
    return plain_device && task->team->members.size > 1 && info.dense && info.true_lb == 0 &&
                   info.size <= UINT32_MAX
               ? (uint32_t)info.size
               : 0;
}

void coll_gpu_task_describe(coll_gpu_task_t *task)
{
    const coll_gpu_call_t *call = &task->call;
    const coll_gpu_context_t *context = task->work.context;
    coll_gpu_description_t *own = &task->own;
    coll_gpu_attributes_t *attributes = &own->attributes;

    *attributes = (coll_gpu_attributes_t){
        .signature = coll_gpu_signature_of(call, task->algorithm->schedule),
        .reason = task->fault != COLL_GPU_NO_REASON ? task->fault : task->reason,
        .allocator = coll_gpu_call_allocator(task->memory),
        .has_gpu = task->fault == COLL_GPU_NO_REASON && coll_gpu_any_on_device(task->memory)};
    if (coll_gpu_task_runs(task, COLL_GPU_PAIRWISE)) {
        attributes->largest_block = coll_gpu_block_bytes(call, task->memory);
    } else if (coll_gpu_task_runs(task, COLL_GPU_ON_HOST)) {
        attributes->item_bytes = coll_gpu_task_item_on_host(task);
    }
    own->exported[COLL_GPU_SOURCE].owner = own->exported[COLL_GPU_TARGET].owner = 0;
    own->irregular = false;
    *own->layout = (coll_gpu_buffer_layout_t){0};
    if (attributes->reason == COLL_GPU_NO_REASON) {
        attributes->reason = describe_buffers(task);
    }
    if (context != NULL) {
        attributes->gpu = context->gpu + coll_gpu_placement.gpu;
        attributes->under_mps = context->under_mps;
        attributes->exported_mib = (uint32_t)(context->exported_bytes / COLL_GPU_MIB);
    }
}
