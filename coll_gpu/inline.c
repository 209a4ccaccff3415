#include "coll_gpu/inline.h"

#include "coll_gpu/plan/encode.h"

#include <inttypes.h>
#include <string.h>

/* A label is the kind of call, above the bytes of a block. */
#define LABEL_BLOCK_BITS 16
#define TOO_LONG UINT16_MAX /* in place of the bytes: the root has gone to the stock component */

typedef struct exchange {
    coll_gpu_comm_t *comm;
    coll_gpu_mailbox_t *mailbox;
    const coll_gpu_door_t *door;
    const coll_gpu_call_t *call;
    coll_gpu_times_t *times;
    uint64_t kind;
    uint64_t block;
    bool exact;      /* the target may not get less than it expects */
    const char *own; /* this rank's source, packed */
    int error;
} exchange_t;

static bool is_open_to(const coll_gpu_mailbox_t *mailbox, const coll_gpu_settings_t *settings,
                       const coll_gpu_call_t *call)
{
    return mailbox->outbox != NULL && settings->inline_max > 0 && call->form == COLL_GPU_BLOCKING &&
           call->collective->senders != COLL_GPU_IRREGULAR;
}

bool coll_gpu_inline_serves(const coll_gpu_mailbox_t *mailbox, const coll_gpu_settings_t *settings,
                            const coll_gpu_call_t *call, uint64_t block)
{
    coll_gpu_arithmetic_t arithmetic = call->arithmetic;

    if (!is_open_to(mailbox, settings, call) || block > settings->inline_max) {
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

static uint64_t kind_of(const coll_gpu_call_t *call)
{
    return (uint64_t)call->collective->id << 24 | (uint64_t)(uint8_t)call->root << 16 |
           (uint64_t)call->arithmetic.element << 8 | call->arithmetic.op;
}

/* Returns false if the call is stopped. */
static bool idle(exchange_t *exchange, unsigned polls)
{
    if (polls % COLL_GPU_POLLS_PER_PROGRESS != 0) {
        return true;
    }
    coll_gpu_let_others_run(polls);
    exchange->error = coll_gpu_door_error(exchange->door);
    return exchange->error == MPI_SUCCESS;
}

/* This and the next give NULL if the call is stopped. */
static char *await_room(exchange_t *exchange, size_t bytes)
{
    char *letter = NULL;
    unsigned polls = 0;

    do {
        letter = coll_gpu_mailbox_reserve(exchange->mailbox, bytes);
    } while (letter == NULL && idle(exchange, ++polls));
    return letter;
}

static const char *await_letter(exchange_t *exchange, int sender, uint64_t *label)
{
    const char *letter = NULL;
    unsigned polls = 0;

    do {
        letter = coll_gpu_mailbox_read(exchange->mailbox, sender, label);
    } while (letter == NULL && idle(exchange, ++polls));
    coll_gpu_note_arrival(exchange->times, polls > 0 ? 0 : exchange->times->started_at);
    return letter;
}

static void send_source(exchange_t *exchange)
{
    const coll_gpu_call_t *call = exchange->call;
    coll_gpu_view_t view = call->view[COLL_GPU_SOURCE];
    size_t bytes = exchange->block * (size_t)view.blocks;
    coll_gpu_elements_t source;

    coll_gpu_view_elements(call, view, 0, &source);
    char *letter = await_room(exchange, bytes);
    if (letter == NULL) {
        return;
    }
    exchange->own = letter;
    if (source.info.dense) {
        const char *data = (char *)(uintptr_t)(source.address + (uint64_t)source.info.true_lb);

        memcpy(letter, data, bytes);
        /* The source is nearer than a letter that others poll, unless a reduction overwrites it. */
        exchange->own = call->op != NULL && coll_gpu_call_in_place(call) ? letter : data;
    } else {
        exchange->error = coll_gpu_services.copy((void *)(uintptr_t)source.address,
                                                 (int)source.count * view.blocks, source.type,
                                                 letter, (int)bytes, coll_gpu_services.packed);
    }
    coll_gpu_mailbox_send(exchange->mailbox, exchange->kind << LABEL_BLOCK_BITS | exchange->block);
}

static int explain_mismatch(const exchange_t *exchange, int sender, uint64_t label)
{
    uint64_t kind = label >> LABEL_BLOCK_BITS;
    coll_gpu_signature_t theirs = {.collective = (uint8_t)(kind >> 24),
                                   .root = (uint8_t)(kind >> 16),
                                   .element = (uint8_t)(kind >> 8),
                                   .op = (uint8_t)kind};

    if (coll_gpu_explain_difference(exchange->comm, exchange->call, sender, theirs)) {
        return MPI_ERR_ARG;
    }
    coll_gpu_complain_of(exchange->comm, exchange->call,
                         "rank %d sends %u bytes where this rank receives %" PRIu64
                         ". Their counts and datatypes must give the same size.",
                         sender, (uint16_t)label, exchange->block);
    return MPI_ERR_TRUNCATE;
}

/* Every rank folds in rank order, so all get the same bits; of a sum, the same as the GPU's. */
static int take_letter(const exchange_t *exchange, const char *letter, uint64_t bytes, bool folds,
                       const coll_gpu_elements_t *target)
{
    const coll_gpu_call_t *call = exchange->call;
    const char *data =
        letter + (call->collective->splits ? bytes * (size_t)call->members->rank : 0);
    char *address = (char *)(uintptr_t)target->address;

    if (folds) {
        coll_gpu_services.reduce(call->op, data, address, (int)target->count, target->type);
    } else if (target->info.dense) {
        memmove((void *)(uintptr_t)(target->address + (uint64_t)target->info.true_lb), data, bytes);
    } else {
        return coll_gpu_services.copy(data, (int)bytes, coll_gpu_services.packed, address,
                                      (int)target->count, target->type);
    }
    return MPI_SUCCESS;
}

static void find_senders(const coll_gpu_call_t *call, int *first, int *end)
{
    coll_gpu_senders_t senders = call->collective->senders;

    *first = 0;
    if (senders == COLL_GPU_FROM_ROOT) {
        *first = call->root;
        *end = call->root + 1;
    } else if (senders == COLL_GPU_FROM_ALL) {
        *end = call->members->size;
    } else {
        *end = call->members->rank + (senders == COLL_GPU_FROM_UP_TO_SELF);
    }
}

/* Returns false if the root has gone to the stock component. */
static bool fill_target(exchange_t *exchange)
{
    const coll_gpu_call_t *call = exchange->call;
    coll_gpu_view_t view = call->view[COLL_GPU_TARGET];
    coll_gpu_elements_t target;
    int first = 0;
    int end = 0;

    find_senders(call, &first, &end);
    for (int sender = first; sender < end; sender++) {
        coll_gpu_mailbox_expect(exchange->mailbox, sender);
    }
    coll_gpu_view_elements(call, view, 0, &target);

    uint64_t room = target.count * target.info.size;
    for (int sender = first; sender < end && exchange->error == MPI_SUCCESS; sender++) {
        uint64_t label = exchange->kind << LABEL_BLOCK_BITS | exchange->block;
        const char *letter = sender == call->members->rank && exchange->own != NULL
                                 ? exchange->own
                                 : await_letter(exchange, sender, &label);
        bool same_call = label >> LABEL_BLOCK_BITS == exchange->kind;
        uint64_t bytes = (uint16_t)label;

        if (letter == NULL) {
            break;
        }
        if (same_call && bytes == TOO_LONG) {
            return false;
        }
        if (!same_call || bytes > room || (bytes < room && exchange->exact)) {
            exchange->block = room;
            exchange->error = explain_mismatch(exchange, sender, label);
        } else {
            exchange->error =
                take_letter(exchange, letter, bytes, call->op != NULL && sender > first, &target);
        }
        if (view.blocks > 1) {
            target.address += target.count * (uint64_t)target.info.extent;
        }
    }
    return true;
}

bool coll_gpu_inline_run(coll_gpu_comm_t *comm, coll_gpu_meeting_t *meeting,
                         const coll_gpu_settings_t *settings, const coll_gpu_call_t *call,
                         uint64_t block, bool staged, coll_gpu_times_t *times, int *error)
{
    coll_gpu_mailbox_t *mailbox = &meeting->mailbox;
    bool served = coll_gpu_inline_serves(mailbox, settings, call, block);

    if (!served &&
        !(call->collective->senders == COLL_GPU_FROM_ROOT && is_open_to(mailbox, settings, call))) {
        return false;
    }
    exchange_t exchange = {.comm = comm,
                           .mailbox = mailbox,
                           .door = &meeting->segment.door,
                           .call = call,
                           .times = times,
                           .kind = kind_of(call),
                           .block = block,
                           .exact = staged || call->op != NULL};
    if (!served && coll_gpu_call_is_root(call)) {
        if (await_room(&exchange, 0) != NULL) {
            coll_gpu_mailbox_send(mailbox, exchange.kind << LABEL_BLOCK_BITS | TOO_LONG);
        }
    } else {
        if (call->view[COLL_GPU_SOURCE].blocks > 0) {
            send_source(&exchange);
        }
        served = call->view[COLL_GPU_TARGET].blocks == 0 || fill_target(&exchange);
    }
    coll_gpu_mailbox_finish(mailbox);
    *error = exchange.error;
    return served || exchange.error != MPI_SUCCESS;
}
