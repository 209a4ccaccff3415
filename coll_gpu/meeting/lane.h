/*
 * A lane is a sequence of calls that all ranks make in the same order, and a ring of slots for
 * them. A seat is one rank's place in one call. Nothing here waits. Callers hold the engine's lock.
 *
 * Ranks announce their calls in order, in one of two ways. A rank posts a call that it could run on
 * the GPU. It passes one that it cannot; all ranks must then use the stock collective, so it goes
 * there at once, and needs no slot and no word from the others.
 */
#ifndef COLL_GPU_LANE_H
#define COLL_GPU_LANE_H

#include "coll_gpu/meeting/post.h"
#include "coll_gpu/reason.h"

#include <sys/queue.h>

/* Stamps tell apart the calls of one era. A slot is wiped before it serves another era. */
#define COLL_GPU_ERA (UINT64_C(1) << 39)

typedef struct coll_gpu_seat {
    TAILQ_ENTRY(coll_gpu_seat) link;
    struct coll_gpu_lane *lane; /* NULL when it is not in a call */
    uint64_t number;
    coll_gpu_slot_t *slot; /* set by coll_gpu_seat_find_slot */
    int present;           /* ranks below this have posted */
    int holders_needed;    /* ranks that use a bank in this call */
} coll_gpu_seat_t;

typedef struct coll_gpu_lane {
    int rank;
    int size;
    bool serial;         /* a rank leaves each call before it posts the next */
    uint64_t next;       /* number to draw */
    uint64_t announced;  /* calls that this rank has posted or passed */
    uint64_t free_below; /* calls below this are known to have a free slot */
    TAILQ_HEAD(, coll_gpu_seat) seats;

    /* Set by coll_gpu_lane_place. */
    coll_gpu_cursor_t *cursor; /* by rank */
    char *ring;
    _Atomic uint64_t *era; /* by slot; released after the slot is wiped for it */
    int slots;
    size_t slot_bytes;
    size_t post_bytes;
    uint64_t key; /* the same on all ranks, and differs from every other lane's */
} coll_gpu_lane_t;

typedef enum coll_gpu_attendance {
    COLL_GPU_SOME_AWAITED,
    COLL_GPU_SOME_PASSED,
    COLL_GPU_ALL_POSTED
} coll_gpu_attendance_t;

/* A lane can give out seats before it has its shared memory, which starts as zeros. */
void coll_gpu_lane_init(coll_gpu_lane_t *lane, int rank, int size);
size_t coll_gpu_lane_bytes(int size, int slots);
void coll_gpu_lane_place(coll_gpu_lane_t *lane, void *memory, int slots, uint64_t key);

/* Passes the next call without a seat. Returns false if an earlier one is not yet announced. */
bool coll_gpu_lane_pass(coll_gpu_lane_t *lane);

void coll_gpu_seat_take(coll_gpu_seat_t *seat, coll_gpu_lane_t *lane);
void coll_gpu_seat_leave(coll_gpu_seat_t *seat);
/* That call, and all before it. */
bool coll_gpu_lane_all_have_left(const coll_gpu_lane_t *lane, uint64_t number);

/* Announcing, when it is the seat's turn: pass; or find the slot, fill in the post, and post. */
bool coll_gpu_seat_has_turn(const coll_gpu_seat_t *seat);
void coll_gpu_seat_pass(coll_gpu_seat_t *seat);
bool coll_gpu_seat_find_slot(coll_gpu_seat_t *seat);
void coll_gpu_seat_post(coll_gpu_seat_t *seat);

coll_gpu_attendance_t coll_gpu_seat_attendance(coll_gpu_seat_t *seat);
coll_gpu_attendance_t coll_gpu_seat_attendance_of(const coll_gpu_seat_t *seat, int rank);

/* Whether the rank has posted or passed a call that this one has announced. Only for messages. */
bool coll_gpu_lane_has_arrived(const coll_gpu_lane_t *lane, uint64_t number, int rank);

void coll_gpu_seat_say_ready(const coll_gpu_seat_t *seat, uint64_t round);
bool coll_gpu_seat_others_ready(const coll_gpu_seat_t *seat, uint64_t round);

/* Calls off the fast path for all ranks. Returns the reason that stands, which may be another's. */
coll_gpu_reason_t coll_gpu_seat_call_off(const coll_gpu_seat_t *seat, coll_gpu_reason_t reason);
coll_gpu_reason_t coll_gpu_seat_verdict(const coll_gpu_seat_t *seat);

/* Whether this rank is the first to claim the share. */
bool coll_gpu_seat_claim(const coll_gpu_seat_t *seat, int share);

/* The count of bank holders. Once it reaches `holders_needed`, no rank can withdraw. */
void coll_gpu_seat_hold(const coll_gpu_seat_t *seat);
bool coll_gpu_seat_withdraw(const coll_gpu_seat_t *seat);
bool coll_gpu_seat_all_hold(const coll_gpu_seat_t *seat);

/* A rank that lends its target stays in the call until it can stop, which is when none borrows. */
void coll_gpu_seat_lend(const coll_gpu_seat_t *seat);
bool coll_gpu_seat_borrow(const coll_gpu_seat_t *seat, int lender);
void coll_gpu_seat_give_back(const coll_gpu_seat_t *seat, int lender);
bool coll_gpu_seat_stop_lending(const coll_gpu_seat_t *seat);

/* An order of all calls on the node that is the same on every rank. */
bool coll_gpu_seat_precedes(const coll_gpu_seat_t *a, const coll_gpu_seat_t *b);

/* Never 0. Rounds may wrap, since a word that counts them is written in every one. */
static inline uint64_t coll_gpu_seat_stamp(const coll_gpu_seat_t *seat, uint64_t round)
{
    return (seat->number | COLL_GPU_ERA) << 24 | (round & 0xffff) << 8;
}

/* Releases the stamp of round 0, with a note; and acquires that note, which is 0 until then. */
static inline void coll_gpu_seat_mark(const coll_gpu_seat_t *seat, coll_gpu_stamp_t *word,
                                      unsigned note)
{
    atomic_store_explicit(word, coll_gpu_seat_stamp(seat, 0) | note, memory_order_release);
}
unsigned coll_gpu_seat_note(const coll_gpu_seat_t *seat, coll_gpu_stamp_t *word);

/* Whether the word has the stamp of this call and round. Acquires what was released with it. */
static inline bool coll_gpu_seat_sees(const coll_gpu_seat_t *seat, coll_gpu_stamp_t *word,
                                      uint64_t round)
{
    return (atomic_load_explicit(word, memory_order_acquire) & ~COLL_GPU_STAMP_NOTE) ==
           coll_gpu_seat_stamp(seat, round);
}

/* The same for a word whose rounds only rise: whether it is at this one, or under 2^15 past it. */
static inline bool coll_gpu_seat_has_reached(const coll_gpu_seat_t *seat, coll_gpu_stamp_t *word,
                                             uint64_t round)
{
    uint64_t stamp = atomic_load_explicit(word, memory_order_acquire) & ~COLL_GPU_STAMP_NOTE;
    uint16_t ahead = (uint16_t)((stamp >> 8) - round);

    return ahead <= INT16_MAX && stamp == coll_gpu_seat_stamp(seat, round + ahead);
}

static inline coll_gpu_share_t *coll_gpu_seat_share(const coll_gpu_seat_t *seat, int share)
{
    return (coll_gpu_share_t *)(seat->slot + 1) + share;
}

static inline coll_gpu_post_t *coll_gpu_seat_post_of(const coll_gpu_seat_t *seat, int rank)
{
    char *posts = (char *)coll_gpu_seat_share(seat, seat->lane->size);

    return (coll_gpu_post_t *)(posts + (size_t)rank * seat->lane->post_bytes);
}

static inline coll_gpu_post_t *coll_gpu_seat_own_post(const coll_gpu_seat_t *seat)
{
    return coll_gpu_seat_post_of(seat, seat->lane->rank);
}

#endif
