#include "coll_gpu/meeting/lane.h"

#include <string.h>

#define WIPING UINT64_MAX /* in place of a slot's era */

_Static_assert(ATOMIC_LLONG_LOCK_FREE == 2, "an atomic with a lock cannot be shared by processes");

static size_t post_bytes(int size)
{
    return coll_gpu_round_up(sizeof(coll_gpu_post_t) + coll_gpu_party_bytes(size),
                             COLL_GPU_CACHE_LINE);
}

static size_t slot_bytes(int size)
{
    return sizeof(coll_gpu_slot_t) + (size_t)size * (sizeof(coll_gpu_share_t) + post_bytes(size));
}

void coll_gpu_lane_init(coll_gpu_lane_t *lane, int rank, int size)
{
    *lane = (coll_gpu_lane_t){.rank = rank, .size = size};
    TAILQ_INIT(&lane->seats);
}

size_t coll_gpu_lane_bytes(int size, int slots)
{
    return (size_t)size * sizeof(coll_gpu_cursor_t) + (size_t)slots * slot_bytes(size) +
           coll_gpu_round_up((size_t)slots * sizeof(uint64_t), COLL_GPU_CACHE_LINE);
}

void coll_gpu_lane_place(coll_gpu_lane_t *lane, void *memory, int slots, uint64_t key)
{
    lane->cursor = memory;
    lane->ring = memory != NULL ? (char *)(lane->cursor + lane->size) : NULL;
    lane->era =
        memory != NULL ? (void *)(lane->ring + (size_t)slots * slot_bytes(lane->size)) : NULL;
    lane->slots = slots;
    lane->slot_bytes = slot_bytes(lane->size);
    lane->post_bytes = post_bytes(lane->size);
    lane->key = key;
}

static void publish_released(coll_gpu_lane_t *lane)
{
    const coll_gpu_seat_t *earliest = TAILQ_FIRST(&lane->seats);

    atomic_store_explicit(&lane->cursor[lane->rank].released,
                          earliest != NULL ? earliest->number : lane->next, memory_order_release);
}

static void publish_pass(coll_gpu_lane_t *lane)
{
    atomic_store_explicit(&lane->cursor[lane->rank].passed, ++lane->announced,
                          memory_order_release);
}

bool coll_gpu_lane_pass(coll_gpu_lane_t *lane)
{
    if (lane->announced != lane->next) {
        return false;
    }
    lane->next++;
    publish_pass(lane);
    publish_released(lane);
    return true;
}

void coll_gpu_seat_take(coll_gpu_seat_t *seat, coll_gpu_lane_t *lane)
{
    *seat = (coll_gpu_seat_t){.lane = lane, .number = lane->next++};
    TAILQ_INSERT_TAIL(&lane->seats, seat, link);
}

void coll_gpu_seat_leave(coll_gpu_seat_t *seat)
{
    coll_gpu_lane_t *lane = seat->lane;

    if (lane == NULL) {
        return;
    }
    TAILQ_REMOVE(&lane->seats, seat, link);
    seat->lane = NULL;
    if (lane->cursor != NULL) {
        publish_released(lane);
    }
}

bool coll_gpu_seat_has_turn(const coll_gpu_seat_t *seat)
{
    return seat->number == seat->lane->announced;
}

void coll_gpu_seat_pass(coll_gpu_seat_t *seat)
{
    publish_pass(seat->lane);
}

static uint64_t released_by_all(const coll_gpu_lane_t *lane)
{
    uint64_t earliest = UINT64_MAX;

    for (int rank = 0; rank < lane->size; rank++) {
        earliest = coll_gpu_min(
            earliest, atomic_load_explicit(&lane->cursor[rank].released, memory_order_acquire));
    }
    return earliest;
}

bool coll_gpu_lane_all_have_left(const coll_gpu_lane_t *lane, uint64_t number)
{
    return released_by_all(lane) > number;
}

static coll_gpu_slot_t *slot_at(const coll_gpu_lane_t *lane, size_t index)
{
    return (coll_gpu_slot_t *)(lane->ring + index * lane->slot_bytes);
}

/*
 * Most calls leave most words alone, so a stamp can lie in a slot until its number comes again. The
 * first rank to find the slot free in a new era wipes it, and the others keep out until it has.
 */
static bool renew_slot(const coll_gpu_lane_t *lane, size_t index, uint64_t era)
{
    uint64_t seen = atomic_load_explicit(&lane->era[index], memory_order_acquire);

    if (seen == era) {
        return true;
    }
    if (seen == WIPING ||
        !atomic_compare_exchange_strong_explicit(&lane->era[index], &seen, WIPING,
                                                 memory_order_relaxed, memory_order_relaxed)) {
        return false;
    }
    memset(slot_at(lane, index), 0, lane->slot_bytes);
    atomic_store_explicit(&lane->era[index], era, memory_order_release);
    return true;
}

bool coll_gpu_seat_find_slot(coll_gpu_seat_t *seat)
{
    coll_gpu_lane_t *lane = seat->lane;
    size_t index = seat->number % (uint64_t)lane->slots;

    if (seat->number >= lane->free_below) {
        lane->free_below = released_by_all(lane) + (uint64_t)lane->slots;
        if (seat->number >= lane->free_below) {
            return false;
        }
    }
    if (seat->number >= COLL_GPU_ERA && !renew_slot(lane, index, seat->number / COLL_GPU_ERA)) {
        return false;
    }
    seat->slot = slot_at(lane, index);
    return true;
}

void coll_gpu_seat_post(coll_gpu_seat_t *seat)
{
    atomic_store_explicit(&coll_gpu_seat_own_post(seat)->posted, coll_gpu_seat_stamp(seat, 0),
                          memory_order_release);
    seat->lane->announced++;
}

static bool has_posted(const coll_gpu_seat_t *seat, int rank)
{
    return coll_gpu_seat_sees(seat, &coll_gpu_seat_post_of(seat, rank)->posted, 0);
}

coll_gpu_attendance_t coll_gpu_seat_attendance_of(const coll_gpu_seat_t *seat, int rank)
{
    if (has_posted(seat, rank)) {
        return COLL_GPU_ALL_POSTED;
    }
    /* A pass of a later call may have come after a post that the first look missed. */
    bool passed =
        atomic_load_explicit(&seat->lane->cursor[rank].passed, memory_order_acquire) > seat->number;
    return passed && !has_posted(seat, rank) ? COLL_GPU_SOME_PASSED : COLL_GPU_SOME_AWAITED;
}

coll_gpu_attendance_t coll_gpu_seat_attendance(coll_gpu_seat_t *seat)
{
    for (int rank = seat->present; rank < seat->lane->size; rank++) {
        coll_gpu_attendance_t attendance = coll_gpu_seat_attendance_of(seat, rank);

        if (attendance == COLL_GPU_SOME_PASSED) {
            return attendance;
        }
        seat->present += seat->present == rank && attendance == COLL_GPU_ALL_POSTED;
    }
    if (seat->present < seat->lane->size) {
        return COLL_GPU_SOME_AWAITED;
    }
    /* The posts then say what the cursors would, which saves the next call their cache misses. */
    if (seat->lane->serial) {
        seat->lane->free_below = seat->number + (uint64_t)seat->lane->slots;
    }
    return COLL_GPU_ALL_POSTED;
}

bool coll_gpu_lane_has_arrived(const coll_gpu_lane_t *lane, uint64_t number, int rank)
{
    coll_gpu_seat_t seat = {.lane = (coll_gpu_lane_t *)lane,
                            .number = number,
                            .slot = slot_at(lane, number % (uint64_t)lane->slots)};

    return coll_gpu_seat_attendance_of(&seat, rank) != COLL_GPU_SOME_AWAITED;
}

void coll_gpu_seat_say_ready(const coll_gpu_seat_t *seat, uint64_t round)
{
    atomic_store_explicit(&coll_gpu_seat_own_post(seat)->ready, coll_gpu_seat_stamp(seat, round),
                          memory_order_release);
}

bool coll_gpu_seat_others_ready(const coll_gpu_seat_t *seat, uint64_t round)
{
    bool ready = true;

    /* Looks at all, so that the cache misses overlap. */
    for (int rank = 0; rank < seat->lane->size; rank++) {
        ready &= rank == seat->lane->rank ||
                 coll_gpu_seat_sees(seat, &coll_gpu_seat_post_of(seat, rank)->ready, round);
    }
    return ready;
}

/* The note that this call has put in a word; 0 if the word is still an earlier call's. */
static unsigned note_of(const coll_gpu_seat_t *seat, uint64_t word)
{
    bool ours = (word & ~COLL_GPU_STAMP_NOTE) == coll_gpu_seat_stamp(seat, 0);

    return ours ? word & COLL_GPU_STAMP_NOTE : 0;
}

unsigned coll_gpu_seat_note(const coll_gpu_seat_t *seat, coll_gpu_stamp_t *word)
{
    return note_of(seat, atomic_load_explicit(word, memory_order_acquire));
}

/* Changes the note only if it is `expected`. That releases; coll_gpu_seat_note acquires. */
static bool change_note(const coll_gpu_seat_t *seat, coll_gpu_stamp_t *word, unsigned expected,
                        unsigned note)
{
    uint64_t seen = atomic_load_explicit(word, memory_order_relaxed);

    return note_of(seat, seen) == expected &&
           atomic_compare_exchange_strong_explicit(word, &seen, coll_gpu_seat_stamp(seat, 0) | note,
                                                   memory_order_release, memory_order_relaxed);
}

coll_gpu_reason_t coll_gpu_seat_call_off(const coll_gpu_seat_t *seat, coll_gpu_reason_t reason)
{
    change_note(seat, &seat->slot->verdict, COLL_GPU_NO_REASON, reason);
    return coll_gpu_seat_verdict(seat);
}

coll_gpu_reason_t coll_gpu_seat_verdict(const coll_gpu_seat_t *seat)
{
    return coll_gpu_seat_note(seat, &seat->slot->verdict);
}

bool coll_gpu_seat_claim(const coll_gpu_seat_t *seat, int share)
{
    return change_note(seat, &coll_gpu_seat_share(seat, share)->claimed, 0, 1);
}

void coll_gpu_seat_hold(const coll_gpu_seat_t *seat)
{
    unsigned holders = 0;

    do {
        holders = coll_gpu_seat_note(seat, &seat->slot->holders);
    } while (!change_note(seat, &seat->slot->holders, holders, holders + 1));
}

bool coll_gpu_seat_withdraw(const coll_gpu_seat_t *seat)
{
    unsigned holders = coll_gpu_seat_note(seat, &seat->slot->holders);

    return holders < (unsigned)seat->holders_needed &&
           change_note(seat, &seat->slot->holders, holders, holders - 1);
}

bool coll_gpu_seat_all_hold(const coll_gpu_seat_t *seat)
{
    return coll_gpu_seat_note(seat, &seat->slot->holders) == (unsigned)seat->holders_needed;
}

void coll_gpu_seat_lend(const coll_gpu_seat_t *seat)
{
    coll_gpu_seat_mark(seat, &coll_gpu_seat_share(seat, seat->lane->rank)->loans, 1);
}

bool coll_gpu_seat_borrow(const coll_gpu_seat_t *seat, int lender)
{
    coll_gpu_stamp_t *loans = &coll_gpu_seat_share(seat, lender)->loans;
    unsigned count = 0;

    do {
        count = coll_gpu_seat_note(seat, loans);
    } while (count > 0 && !change_note(seat, loans, count, count + 1));
    return count > 0;
}

void coll_gpu_seat_give_back(const coll_gpu_seat_t *seat, int lender)
{
    atomic_fetch_sub_explicit(&coll_gpu_seat_share(seat, lender)->loans, 1, memory_order_release);
}

bool coll_gpu_seat_stop_lending(const coll_gpu_seat_t *seat)
{
    coll_gpu_stamp_t *loans = &coll_gpu_seat_share(seat, seat->lane->rank)->loans;

    change_note(seat, loans, 1, 0);
    return coll_gpu_seat_note(seat, loans) == 0;
}

bool coll_gpu_seat_precedes(const coll_gpu_seat_t *a, const coll_gpu_seat_t *b)
{
    return a->lane != b->lane ? a->lane->key < b->lane->key : a->number < b->number;
}
