#include "coll_gpu/inline.h"

#include "coll_gpu/plan/encode.h"

#include <stdio.h>
#include <string.h>

#define LABEL_BLOCK_BITS 16

bool coll_gpu_inline_serves(const coll_gpu_mailbox_t *mailbox, const coll_gpu_settings_t *settings,
                            const coll_gpu_call_t *call, uint64_t block)
{
    coll_gpu_arithmetic_t arithmetic = call->arithmetic;

    if (mailbox->outbox == NULL || call->form != COLL_GPU_BLOCKING ||
        call->collective->senders == COLL_GPU_IRREGULAR || block > settings->inline_max) {
        return false;
    }
    if (call->op != NULL &&
        (arithmetic.op == COLL_GPU_USER_OP || arithmetic.element == COLL_GPU_UNSUPPORTED_ELEMENT ||
         coll_gpu_element_is_padded(arithmetic.element))) {
        return false;
    }
    /* A rank folds all contributions itself, which beyond this size is slower than a tree. */
    bool grows_with_ranks = call->collective->splits || call->op != NULL;
    return !grows_with_ranks || block * (uint64_t)mailbox->size <= COLL_GPU_MAILBOX_BYTES;
}

static uint64_t label_of(const coll_gpu_call_t *call, uint64_t block)
{
    uint64_t kind = (uint64_t)call->collective->id << 24 | (uint64_t)(uint8_t)call->root << 16 |
                    (uint64_t)call->arithmetic.element << 8 | call->arithmetic.op;

    return kind << LABEL_BLOCK_BITS | block;
}

static int explain_mismatch(coll_gpu_comm_t *comm, const coll_gpu_call_t *call, int sender,
                            uint64_t ours, uint64_t theirs)
{
    const char *name = coll_gpu_collective_name(call->collective->id);
    bool same_call = ours >> LABEL_BLOCK_BITS == theirs >> LABEL_BLOCK_BITS;
    char message[200];

    if (same_call) {
        snprintf(message, sizeof message,
                 "%s: rank %d sends %u bytes where this rank receives %u. Their counts and "
                 "datatypes must give the same size.",
                 name, sender, (uint16_t)theirs, (uint16_t)ours);
    } else {
        snprintf(
            message, sizeof message,
            "%s: rank %d has another collective, root, op or datatype. All ranks must make the "
            "same call.",
            name, sender);
    }
    coll_gpu_services.complain(comm, message);
    return same_call ? MPI_ERR_TRUNCATE : MPI_ERR_ARG;
}

static void idle(unsigned *polls)
{
    if (++*polls % COLL_GPU_POLLS_PER_PROGRESS == 0) {
        coll_gpu_services.progress();
    }
}

static int send_source(coll_gpu_mailbox_t *mailbox, const coll_gpu_call_t *call, uint64_t block)
{
    coll_gpu_view_t view = call->view[COLL_GPU_SOURCE];
    size_t bytes = block * (size_t)view.blocks;
    coll_gpu_elements_t source;
    void *letter = NULL;
    int error = MPI_SUCCESS;

    coll_gpu_view_elements(call, view, 0, &source);
    for (unsigned polls = 0; (letter = coll_gpu_mailbox_reserve(mailbox, bytes)) == NULL;) {
        idle(&polls);
    }
    if (source.info.dense) {
        memcpy(letter, (void *)(uintptr_t)(source.address + (uint64_t)source.info.true_lb), bytes);
    } else {
        error = coll_gpu_services.copy((void *)(uintptr_t)source.address,
                                       (int)source.count * view.blocks, source.type, letter,
                                       (int)bytes, coll_gpu_services.packed);
    }
    coll_gpu_mailbox_send(mailbox, label_of(call, block));
    return error;
}

static int unpack(const char *data, uint64_t block, const coll_gpu_elements_t *target)
{
    if (!target->info.dense) {
        return coll_gpu_services.copy(data, (int)block, coll_gpu_services.packed,
                                      (void *)(uintptr_t)target->address, (int)target->count,
                                      target->type);
    }
    memcpy((void *)(uintptr_t)(target->address + (uint64_t)target->info.true_lb), data, block);
    return MPI_SUCCESS;
}

static void find_senders(const coll_gpu_call_t *call, int *first, int *end)
{
    coll_gpu_senders_t senders = call->collective->senders;

    *first = senders == COLL_GPU_FROM_ROOT ? call->root : 0;
    *end = senders == COLL_GPU_FROM_ROOT ? call->root + 1
           : senders == COLL_GPU_FROM_ALL
               ? call->members->size
               : call->members->rank + (senders == COLL_GPU_FROM_UP_TO_SELF);
}

/* Every rank folds in rank order, so all get the same bits; of a sum, the same as the GPU's. */
static int fill_target(coll_gpu_comm_t *comm, const coll_gpu_mailbox_t *mailbox,
                       const coll_gpu_call_t *call, uint64_t block)
{
    coll_gpu_view_t view = call->view[COLL_GPU_TARGET];
    size_t skip = call->collective->splits ? block * (size_t)mailbox->rank : 0;
    uint64_t ours = label_of(call, block);
    coll_gpu_elements_t target;
    int error = MPI_SUCCESS;
    int first = 0;
    int end = 0;

    find_senders(call, &first, &end);
    for (int sender = first; sender < end; sender++) {
        coll_gpu_mailbox_expect(mailbox, sender);
    }
    coll_gpu_view_elements(call, view, 0, &target);
    for (int sender = first; sender < end && error == MPI_SUCCESS; sender++) {
        const char *letter = NULL;
        uint64_t theirs = 0;

        for (unsigned polls = 0;
             (letter = coll_gpu_mailbox_read(mailbox, sender, &theirs)) == NULL;) {
            idle(&polls);
        }
        if (theirs != ours) {
            error = explain_mismatch(comm, call, sender, ours, theirs);
        } else if (call->op != NULL && sender > first) {
            coll_gpu_services.reduce(call->op, letter + skip, (void *)(uintptr_t)target.address,
                                     (int)target.count, target.type);
        } else {
            error = unpack(letter + skip, block, &target);
        }
        if (view.blocks > 1) {
            target.address += target.count * (uint64_t)target.info.extent;
        }
    }
    return error;
}

int coll_gpu_inline_run(coll_gpu_comm_t *comm, coll_gpu_mailbox_t *mailbox,
                        const coll_gpu_call_t *call, uint64_t block)
{
    int error = MPI_SUCCESS;

    /* A rank reads its own letter too, which is all that an in-place call needs. */
    if (call->view[COLL_GPU_SOURCE].blocks > 0) {
        error = send_source(mailbox, call, block);
    }
    if (call->view[COLL_GPU_TARGET].blocks > 0 && error == MPI_SUCCESS) {
        error = fill_target(comm, mailbox, call, block);
    }
    coll_gpu_mailbox_finish(mailbox);
    return error;
}
