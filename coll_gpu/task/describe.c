/*
 * Turns a call into what this rank will post: its attributes, exports and buffer layout.
 */
#include "coll_gpu/device/table.h"
#include "coll_gpu/task/slot.h"

/* What peers would map to reach a buffer, and whether they will. */
typedef struct offer {
    coll_gpu_allocation_t allocation;
    coll_gpu_reason_t why_banked;      /* whatever its datatypes */
    const coll_gpu_export_t *exported; /* by an earlier side */
} offer_t;

/* Whether a buffer that is not mapped can go through a bank, at little cost. */
static bool has_banks(const coll_gpu_task_t *task)
{
    return task->team->members.size > 1 && task->team->bootstrap.reason == COLL_GPU_NO_REASON &&
           !coll_gpu_task_runs(task, COLL_GPU_PAIRWISE);
}

/* Returns why not. Mapping an allocation for each call costs more than the bank. */
static coll_gpu_reason_t expose(coll_gpu_task_t *task, offer_t *offer, coll_gpu_export_t *exported)
{
    coll_gpu_context_t *context = task->work.context;
    bool cached = false;

    if (offer->exported != NULL) {
        *exported = *offer->exported;
    } else if (coll_gpu_ipc_offer(context, task->team->members.size, &offer->allocation, exported,
                                  &cached) != COLL_GPU_DONE) {
        offer->why_banked = COLL_GPU_NOT_MAPPABLE;
    } else if (!cached && coll_gpu_ipc_budget(context) > 0 && has_banks(task)) {
        offer->why_banked = COLL_GPU_LARGE_ALLOCATION;
        exported->owner = 0;
    } else {
        offer->exported = exported;
    }
    return offer->why_banked;
}

/* `reason` is one for which the side is known to need the bank. */
static void expose_or_bank(coll_gpu_task_t *task, int side, offer_t *offer,
                           coll_gpu_reason_t reason)
{
    coll_gpu_description_t *own = &task->own;

    reason = reason != COLL_GPU_NO_REASON ? reason : expose(task, offer, &own->exported[side]);
    if (reason == COLL_GPU_NO_REASON) {
        own->attributes.exposed = true;
    } else {
        own->attributes.why_banked = coll_gpu_max(own->attributes.why_banked, reason);
        own->attributes.banked_blocks[side] =
            (uint8_t)coll_gpu_min(own->layout->side[side].blocks, UINT8_MAX);
    }
}

static bool lay_out_side(coll_gpu_task_t *task, int index)
{
    const coll_gpu_call_t *call = &task->call;
    coll_gpu_description_t *own = &task->own;
    const coll_gpu_neighbors_t *neighbors = call->members->neighbors;
    coll_gpu_view_t view = call->view[index];
    coll_gpu_side_t *side = &own->layout->side[index];

    *side =
        (coll_gpu_side_t){.blocks = view.blocks,
                          .uniform = call->buffer[view.buffer].counts == NULL && neighbors == NULL};
    for (int row = 0; row < coll_gpu_side_rows(side); row++) {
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
        own->irregular |= block->pattern.table != NULL;
        own->attributes.largest_block = coll_gpu_max(own->attributes.largest_block, block->bytes);
    }
    own->layout->rows = (int)coll_gpu_max(own->layout->rows, coll_gpu_side_rows(side));
    return true;
}

bool coll_gpu_task_lay_out(coll_gpu_task_t *task)
{
    *task->own.layout = (coll_gpu_buffer_layout_t){.in_place = coll_gpu_call_in_place(&task->call)};
    task->own.irregular = false;
    task->own.attributes.largest_block = 0;
    return lay_out_side(task, COLL_GPU_SOURCE) && lay_out_side(task, COLL_GPU_TARGET);
}

/*
 * A kernel searches a table for each word, so none is offered to ranks that may have to do that
 * across a link. A start cannot wait for an upload, and leaves that to the copies through the bank.
 */
static bool export_tables(coll_gpu_task_t *task, offer_t *const *offer)
{
    coll_gpu_buffer_layout_t *layout = task->own.layout;
    coll_gpu_context_t *context = task->work.context;
    uint64_t address = 0;

    if (!has_banks(task) || task->team->spanned_gpus || context == NULL ||
        context->sharers < task->team->members.size) {
        return false;
    }
    for (int side = 0; side < COLL_GPU_SIDES; side++) {
        bool offered = offer[task->call.view[side].buffer]->why_banked == COLL_GPU_NO_REASON;

        for (int row = 0; offered && row < coll_gpu_side_rows(&layout->side[side]); row++) {
            coll_gpu_pattern_t *pattern = &layout->block[row][side].pattern;

            if (pattern->table == NULL) {
                continue;
            }
            if (!task->starting) {
                coll_gpu_table_upload(pattern->table, context); /* the bank meets a failure again */
            }
            address = pattern->exported_runs = coll_gpu_table_on_device(pattern->table, context);
            if (address == 0) {
                return false;
            }
        }
    }
    task->own.tables.owner = 0;
    return address != 0 &&
           coll_gpu_pool_export(context, address, &task->own.tables) == COLL_GPU_NO_REASON;
}

static void offer_side(coll_gpu_task_t *task, int index, offer_t *offer)
{
    const coll_gpu_buffer_layout_t *layout = task->own.layout;
    coll_gpu_attributes_t *attributes = &task->own.attributes;
    coll_gpu_reason_t reason =
        coll_gpu_max(offer->why_banked,
                     index == COLL_GPU_TARGET && task->call.banks_target ? COLL_GPU_IN_PLACE : 0);
    bool has_bytes = false;
    bool has_table = false;

    for (int row = 0; row < coll_gpu_side_rows(&layout->side[index]); row++) {
        const coll_gpu_block_t *block = &layout->block[row][index];

        has_table |= block->pattern.table != NULL;
        has_bytes |= block->bytes > 0;
    }
    if (has_table && !attributes->exports_tables) {
        reason = coll_gpu_max(reason, COLL_GPU_IRREGULAR_TYPE);
    }
    if (has_bytes && task->call.members->size > 1) {
        expose_or_bank(task, index, offer, reason);
    }
    attributes->banks_irregular |= has_table && attributes->banked_blocks[index] > 0;
}

/* Sets all but whether it is new. */
static void make_offer(const coll_gpu_task_t *task, int buffer, offer_t *offer)
{
    const coll_gpu_memory_t *memory = &task->memory[buffer];

    *offer = (offer_t){.allocation = memory->allocation};
    if (task->own.attributes.refusal != COLL_GPU_NO_REASON) {
        offer->why_banked = task->own.attributes.refusal;
    } else if (coll_gpu_task_runs(task, COLL_GPU_ON_HOST)) {
        offer->why_banked = COLL_GPU_BY_REQUEST;
    } else if (memory->allocator != COLL_GPU_FROM_VIRTUAL || memory->kind != COLL_GPU_DEVICE) {
        offer->why_banked = memory->exportable ? COLL_GPU_NO_REASON : COLL_GPU_NOT_MAPPABLE;
    } else if (!coll_gpu_span_find(memory->low, memory->high, &offer->allocation)) {
        offer->why_banked = COLL_GPU_NOT_MAPPABLE;
    } else if (task->team->socket_failed) {
        offer->why_banked = COLL_GPU_NO_SOCKET;
    }
}

/* Whether peers might be spared mapping the buffer. A persistent call will use it again. */
static bool may_be_short_lived(const coll_gpu_task_t *task, int buffer, const offer_t *offer)
{
    return offer->why_banked == COLL_GPU_NO_REASON &&
           task->memory[buffer].bytes <= task->team->settings.new_buffer_max &&
           task->call.form != COLL_GPU_PERSISTENT && task->team->members.size > 1 &&
           coll_gpu_task_runs(task, COLL_GPU_TOGETHER);
}

/* Two buffers in one allocation share an offer, so that the call counts as one use of it. */
static void make_offers(const coll_gpu_task_t *task, offer_t *storage, offer_t **offer)
{
    const coll_gpu_memory_t *memory = task->memory;
    uint64_t counted = 0;
    bool is_new = false;

    for (int i = 0; i < COLL_GPU_BUFFERS; i++) {
        make_offer(task, i, offer[i] = &storage[i]);
        if (!may_be_short_lived(task, i, offer[i])) {
            continue;
        }
        if (memory[i].allocation.id != counted) {
            counted = memory[i].allocation.id;
            is_new = coll_gpu_churn_expects_one_use(counted) && has_banks(task);
        }
        offer[i]->why_banked = is_new ? COLL_GPU_NEW_BUFFER : COLL_GPU_NO_REASON;
    }
    if (storage[0].allocation.id == storage[1].allocation.id &&
        storage[0].why_banked == storage[1].why_banked) {
        offer[1] = offer[0];
    }
}

/* One managed buffer that the driver must copy costs the rank its turns all the same. */
static bool suits_cpu(const coll_gpu_task_t *task)
{
    int managed = 0;
    int suited = 0;

    for (int i = 0; i < COLL_GPU_BUFFERS; i++) {
        managed += task->memory[i].allocator == COLL_GPU_FROM_MANAGED;
        suited += coll_gpu_host_copy_suits_cpu(&task->memory[i], task->work.context);
    }
    return suited > 0 && suited == managed;
}

static coll_gpu_reason_t describe_buffers(coll_gpu_task_t *task)
{
    const coll_gpu_memory_t *memory = task->memory;
    const coll_gpu_view_t *view = task->call.view;
    coll_gpu_attributes_t *attributes = &task->own.attributes;
    offer_t storage[COLL_GPU_BUFFERS];
    offer_t *offer[COLL_GPU_BUFFERS];

    if (!task->team->settings.ipc && task->team->members.size > 1) {
        attributes->refusal = COLL_GPU_NO_IPC;
    } else if (has_banks(task)) {
        attributes->refusal = task->team->refusal;
    }
    make_offers(task, storage, offer);
    attributes->suits_cpu = suits_cpu(task);
    if (coll_gpu_any_is(memory, COLL_GPU_PARTLY_FOREIGN)) {
        return COLL_GPU_SEVERAL_CONTEXTS;
    }
    if (!coll_gpu_task_lay_out(task)) {
        return COLL_GPU_OUT_OF_MEMORY;
    }
    attributes->exports_tables = task->own.irregular && export_tables(task, offer);
    for (int side = 0; side < COLL_GPU_SIDES; side++) {
        offer_side(task, side, offer[view[side].buffer]);
    }
    return COLL_GPU_NO_REASON;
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
        .sole_call =
            call->form == COLL_GPU_BLOCKING && task->alone && !coll_gpu_services.has_threads(),
        .has_gpu = task->fault == COLL_GPU_NO_REASON && coll_gpu_any_on_device(task->memory)};
    if (coll_gpu_task_runs(task, COLL_GPU_ON_HOST)) {
        attributes->item_bytes = coll_gpu_task_item_on_host(task);
    }
    own->exported[COLL_GPU_SOURCE].owner = own->exported[COLL_GPU_TARGET].owner = 0;
    own->irregular = false;
    *own->layout = (coll_gpu_buffer_layout_t){0};
    if (attributes->reason == COLL_GPU_NO_REASON) {
        attributes->reason = describe_buffers(task);
    }
    if (coll_gpu_task_runs(task, COLL_GPU_PAIRWISE)) {
        attributes->largest_block =
            coll_gpu_max(attributes->largest_block, coll_gpu_block_bytes(call, task->memory));
    }
    if (context != NULL) {
        attributes->gpu = coll_gpu_gpu_of(context);
        attributes->under_mps = context->under_mps;
        attributes->wanted_mib =
            (uint32_t)coll_gpu_divide_up(coll_gpu_quota_wanted(context), COLL_GPU_MIB);
    }
}

void coll_gpu_task_divide_budget(const coll_gpu_task_t *task)
{
    const coll_gpu_attributes_t *own = &task->own.attributes;
    coll_gpu_demand_t on_gpu = {0};
    coll_gpu_demand_t on_node = {0};

    if (!own->has_gpu) {
        return;
    }
    for (int rank = 0; rank < task->slot.ring->size; rank++) {
        const coll_gpu_attributes_t *theirs = coll_gpu_task_attributes(task, rank);
        uint64_t bytes = theirs->wanted_mib * COLL_GPU_MIB;

        if (theirs->has_gpu) {
            on_node = (coll_gpu_demand_t){on_node.ranks + 1, on_node.bytes + bytes};
        }
        if (theirs->has_gpu && theirs->gpu == own->gpu) {
            on_gpu = (coll_gpu_demand_t){on_gpu.ranks + 1, on_gpu.bytes + bytes};
        }
    }
    coll_gpu_quota_divide(task->work.context, own->wanted_mib * COLL_GPU_MIB, on_gpu, on_node);
}
