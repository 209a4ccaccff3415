/*
 * A ring serves a sequence of calls that all ranks make in the same order. Each of its slots holds
 * one call at a time. Nothing here waits. Callers hold the engine's lock.
 *
 * Ranks announce their calls in order, in one of two ways. A rank posts a call that it could run on
 * the GPU. It opts out of one that it cannot; all ranks must then use the stock collective, so it
 * goes there at once, and needs no slot and no word from the others.
 */
#ifndef COLL_GPU_RING_H
#define COLL_GPU_RING_H

#include "coll_gpu/plan/rank_set.h"
#include "coll_gpu/team/descriptor.h"

#include <sys/queue.h>

/* Sequences tell apart the calls of one epoch. A slot is wiped before it serves another epoch. */
#define COLL_GPU_EPOCH (UINT64_C(1) << 39)

typedef struct coll_gpu_slot {
    TAILQ_ENTRY(coll_gpu_slot) link;
    struct coll_gpu_ring *ring;
    bool taken; /* and not yet left */
    uint64_t number;
    coll_gpu_slot_header_t *header; /* set by coll_gpu_slot_find */
    int present;                    /* ranks below this have posted */
    int holders_needed;             /* ranks that use a bank in this call */
} coll_gpu_slot_t;

typedef struct coll_gpu_ring {
    int rank;
    int size;
    coll_gpu_rank_set_t
        absent;          /* ranks that make none of its calls; their descriptors stay zeros */
    int rows;            /* the most that a descriptor's buffer layout has */
    bool serial;         /* a rank leaves each call before it posts the next */
    uint64_t next;       /* number to draw */
    uint64_t announced;  /* calls that this rank has posted or opted out of */
    uint64_t free_below; /* calls below this are known to have a free slot */
    TAILQ_HEAD(, coll_gpu_slot) held;

    /* The cursors may lie outside the ring's memory. Its own may be set before the others. */
    coll_gpu_cursor_t *own;
    coll_gpu_cursor_t *const *cursor; /* by rank */

    /* Set by coll_gpu_ring_place. */
    char *base;
    _Atomic uint64_t *epoch; /* by slot; released after the slot is wiped for it */
    int slots;
    size_t slot_bytes;
    size_t descriptor_bytes;
    uint64_t key; /* the same on all ranks, and differs from every other ring's */
} coll_gpu_ring_t;

/*
 * A ring can give out slots, and opt out of calls, before it has its shared memory, which starts as
 * zeros. Until then its `absent` and `rows` may change.
 */
void coll_gpu_ring_init(coll_gpu_ring_t *ring, int rank, int size, int rows);
size_t coll_gpu_ring_bytes(const coll_gpu_ring_t *ring, int slots);
void coll_gpu_ring_place(coll_gpu_ring_t *ring, void *memory, int slots, uint64_t key);

static inline bool coll_gpu_ring_has(const coll_gpu_ring_t *ring, int rank)
{
    return !coll_gpu_rank_set_has(&ring->absent, rank);
}

/* The lowest rank that it has. */
static inline int coll_gpu_ring_first(const coll_gpu_ring_t *ring)
{
    int rank = 0;

    while (!coll_gpu_ring_has(ring, rank)) {
        rank++;
    }
    return rank;
}

/* Opts out of the next call, with no slot. Returns false if an earlier one is not yet announced. */
bool coll_gpu_ring_opt_out(coll_gpu_ring_t *ring);

/* That call's slot, for a message about it. */
static inline coll_gpu_slot_t coll_gpu_ring_latest(coll_gpu_ring_t *ring)
{
    return (coll_gpu_slot_t){.ring = ring, .number = ring->next - 1};
}

void coll_gpu_slot_take(coll_gpu_slot_t *slot, coll_gpu_ring_t *ring);
void coll_gpu_slot_leave(coll_gpu_slot_t *slot);
/* Its call, and all before it. */
bool coll_gpu_slot_all_have_left(const coll_gpu_slot_t *slot);

/* Announcing, in the slot's turn: opt out; or find the slot, fill in the descriptor, and post. */
bool coll_gpu_slot_has_turn(const coll_gpu_slot_t *slot);
void coll_gpu_ring_announce_opt_out(coll_gpu_ring_t *ring);
bool coll_gpu_slot_find(coll_gpu_slot_t *slot);
void coll_gpu_slot_post(coll_gpu_slot_t *slot);

/* Of all ranks, or of one: done if they have posted, and a fallback if some has opted out. */
coll_gpu_status_t coll_gpu_slot_attendance(coll_gpu_slot_t *slot);
coll_gpu_status_t coll_gpu_slot_attendance_of(const coll_gpu_slot_t *slot, int rank);

/* Of the slot's call, or of a later one. This needs only the cursors. */
bool coll_gpu_slot_has_opted_out(const coll_gpu_slot_t *slot, int rank);
/* Only for messages. This rank has announced the call, but need not have found the slot. */
bool coll_gpu_slot_was_posted(const coll_gpu_slot_t *slot, int rank);

void coll_gpu_slot_say_ready(const coll_gpu_slot_t *slot, uint64_t round);
bool coll_gpu_slot_others_ready(const coll_gpu_slot_t *slot, uint64_t round);

/* Calls off the fast path for all ranks. Returns the reason that stands, which may be another's. */
coll_gpu_reason_t coll_gpu_slot_call_off(const coll_gpu_slot_t *slot, coll_gpu_reason_t reason);
coll_gpu_reason_t coll_gpu_slot_reason(const coll_gpu_slot_t *slot);

/* Whether this rank is the first to claim the partition. */
bool coll_gpu_slot_claim(const coll_gpu_slot_t *slot, int partition);

/* The count of bank holders. Once it reaches `holders_needed`, no rank can withdraw. */
void coll_gpu_slot_hold(const coll_gpu_slot_t *slot);
bool coll_gpu_slot_withdraw(const coll_gpu_slot_t *slot);
bool coll_gpu_slot_all_hold(const coll_gpu_slot_t *slot);

/* A rank that lends its target stays in the call until it can stop, which is when none borrows. */
void coll_gpu_slot_lend(const coll_gpu_slot_t *slot);
bool coll_gpu_slot_borrow(const coll_gpu_slot_t *slot, int lender);
void coll_gpu_slot_give_back(const coll_gpu_slot_t *slot, int lender);
bool coll_gpu_slot_stop_lending(const coll_gpu_slot_t *slot);

/* An order of all calls on the node that is the same on every rank. */
bool coll_gpu_slot_precedes(const coll_gpu_slot_t *a, const coll_gpu_slot_t *b);

/* Never 0. Rounds may wrap, since a word that counts them is written in every one. */
static inline uint64_t coll_gpu_slot_sequence(const coll_gpu_slot_t *slot, uint64_t round)
{
    return (slot->number | COLL_GPU_EPOCH) << 24 | (round & 0xffff) << 8;
}

/* Releases the sequence of round 0, with a note; and acquires that note, which is 0 until then. */
static inline void coll_gpu_slot_mark(const coll_gpu_slot_t *slot, coll_gpu_flag_t *word,
                                      unsigned note)
{
    atomic_store_explicit(word, coll_gpu_slot_sequence(slot, 0) | note, memory_order_release);
}
unsigned coll_gpu_slot_note(const coll_gpu_slot_t *slot, coll_gpu_flag_t *word);

/* Whether the word has the sequence of this call and round. Acquires what was released with it. */
static inline bool coll_gpu_slot_sees(const coll_gpu_slot_t *slot, coll_gpu_flag_t *word,
                                      uint64_t round)
{
    return (atomic_load_explicit(word, memory_order_acquire) & ~COLL_GPU_FLAG_NOTE) ==
           coll_gpu_slot_sequence(slot, round);
}

/* The same for a word whose rounds only rise: whether it is at this one, or under 2^15 past it. */
static inline bool coll_gpu_slot_has_reached(const coll_gpu_slot_t *slot, coll_gpu_flag_t *word,
                                             uint64_t round)
{
    uint64_t sequence = atomic_load_explicit(word, memory_order_acquire) & ~COLL_GPU_FLAG_NOTE;
    uint16_t ahead = (uint16_t)((sequence >> 8) - round);

    return ahead <= INT16_MAX && sequence == coll_gpu_slot_sequence(slot, round + ahead);
}

static inline coll_gpu_partition_t *coll_gpu_slot_partition(const coll_gpu_slot_t *slot,
                                                            int partition)
{
    return (coll_gpu_partition_t *)(slot->header + 1) + partition;
}

static inline coll_gpu_descriptor_t *coll_gpu_slot_descriptor(const coll_gpu_slot_t *slot, int rank)
{
    char *first = (char *)coll_gpu_slot_partition(slot, slot->ring->size);

    return (coll_gpu_descriptor_t *)(first + (size_t)rank * slot->ring->descriptor_bytes);
}

static inline coll_gpu_descriptor_t *coll_gpu_slot_own_descriptor(const coll_gpu_slot_t *slot)
{
    return coll_gpu_slot_descriptor(slot, slot->ring->rank);
}

#endif
