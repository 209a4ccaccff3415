#include "coll_gpu/meeting/mailbox.h"

#include "coll_gpu/util.h"

#include <stdatomic.h>
#include <stdbool.h>

#define IN_ENVELOPE UINT16_MAX
#define ENVELOPE_BYTES (2 * COLL_GPU_CACHE_LINE) /* which CPUs tend to fetch together */

/* It also holds a letter that is short enough. */
typedef struct envelope {
    /* The call's postmark. Released after the rest, and after the letter in the ring. */
    alignas(ENVELOPE_BYTES) _Atomic uint64_t sent;
    uint64_t label : 48;
    uint64_t offset : 16; /* of the letter in the ring, or IN_ENVELOPE */
    char letter[(size_t)ENVELOPE_BYTES - 2 * sizeof(uint64_t)];
} envelope_t;

/* Only its rank writes it. */
typedef struct coll_gpu_outbox {
    /* How many calls the rank has finished. Released after its reads of their letters. */
    COLL_GPU_OWN_LINE _Atomic uint64_t finished;
    envelope_t envelope[COLL_GPU_MAILBOX_CALLS];
    char ring[COLL_GPU_MAILBOX_BYTES];
} outbox_t;

size_t coll_gpu_mailbox_bytes(int size)
{
    return (size_t)size * sizeof(outbox_t);
}

static envelope_t *envelope_of(const coll_gpu_mailbox_t *mailbox, int rank, uint64_t number)
{
    return &mailbox->outbox[rank].envelope[number % COLL_GPU_MAILBOX_CALLS];
}

/* Never 0, even when the number wraps. The envelope's place tells the lowest bit. */
static uint64_t postmark(const coll_gpu_mailbox_t *mailbox)
{
    return mailbox->number | 1;
}

/* Whether this call's envelope is free, and the ring up to `end`. */
static bool has_room(const coll_gpu_mailbox_t *mailbox, uint64_t end)
{
    uint64_t oldest = mailbox->used_before[mailbox->finished % COLL_GPU_MAILBOX_CALLS];

    return mailbox->number - mailbox->finished < COLL_GPU_MAILBOX_CALLS &&
           (oldest == mailbox->used || end - oldest <= COLL_GPU_MAILBOX_BYTES);
}

static uint64_t finished_by_all(const coll_gpu_mailbox_t *mailbox)
{
    uint64_t finished = mailbox->number;

    for (int rank = 0; rank < mailbox->size; rank++) {
        uint64_t own = atomic_load_explicit(&mailbox->outbox[rank].finished, memory_order_acquire);

        finished = (int64_t)(own - finished) < 0 ? own : finished;
    }
    return finished;
}

void *coll_gpu_mailbox_reserve(coll_gpu_mailbox_t *mailbox, size_t bytes)
{
    envelope_t *envelope = envelope_of(mailbox, mailbox->rank, mailbox->number);
    uint64_t length =
        bytes > sizeof envelope->letter ? coll_gpu_round_up(bytes, COLL_GPU_CACHE_LINE) : 0;
    uint64_t start = mailbox->used;

    if (start % COLL_GPU_MAILBOX_BYTES + length > COLL_GPU_MAILBOX_BYTES) {
        start = coll_gpu_round_up(start, COLL_GPU_MAILBOX_BYTES);
    }
    if (!has_room(mailbox, start + length)) {
        mailbox->finished = finished_by_all(mailbox);
        if (!has_room(mailbox, start + length)) {
            return NULL;
        }
    }
    mailbox->used = start + length;
    mailbox->offset = length > 0 ? start % COLL_GPU_MAILBOX_BYTES : IN_ENVELOPE;
    return length > 0 ? mailbox->outbox[mailbox->rank].ring + start % COLL_GPU_MAILBOX_BYTES
                      : envelope->letter;
}

void coll_gpu_mailbox_send(coll_gpu_mailbox_t *mailbox, uint64_t label)
{
    envelope_t *envelope = envelope_of(mailbox, mailbox->rank, mailbox->number);

    envelope->label = label;
    envelope->offset = mailbox->offset;
    atomic_store_explicit(&envelope->sent, postmark(mailbox), memory_order_release);
}

void coll_gpu_mailbox_expect(const coll_gpu_mailbox_t *mailbox, int rank)
{
    __builtin_prefetch(envelope_of(mailbox, rank, mailbox->number));
}

const void *coll_gpu_mailbox_read(const coll_gpu_mailbox_t *mailbox, int rank, uint64_t *label)
{
    envelope_t *envelope = envelope_of(mailbox, rank, mailbox->number);

    if (atomic_load_explicit(&envelope->sent, memory_order_acquire) != postmark(mailbox)) {
        return NULL;
    }
    __builtin_prefetch(envelope_of(mailbox, rank, mailbox->number + 1)); /* it may be ahead */
    *label = envelope->label;
    return envelope->offset != IN_ENVELOPE ? mailbox->outbox[rank].ring + envelope->offset
                                           : envelope->letter;
}

void coll_gpu_mailbox_finish(coll_gpu_mailbox_t *mailbox)
{
    mailbox->number++;
    mailbox->used_before[mailbox->number % COLL_GPU_MAILBOX_CALLS] = mailbox->used;
    atomic_store_explicit(&mailbox->outbox[mailbox->rank].finished, mailbox->number,
                          memory_order_release);
}
