#include "coll_gpu/team/ring.h"

#define WIPING UINT64_MAX /* in place of a slot's epoch */

_Static_assert(ATOMIC_LLONG_LOCK_FREE == 2, "an atomic with a lock cannot be shared by processes");

void coll_gpu_ring_init(coll_gpu_ring_t *ring, int rank, int size, int rows)
{
    *ring = (coll_gpu_ring_t){.rank = rank, .size = size, .rows = rows};
    TAILQ_INIT(&ring->held);
}

static size_t descriptor_bytes(const coll_gpu_ring_t *ring)
{
    return coll_gpu_round_up(sizeof(coll_gpu_descriptor_t) +
                                 coll_gpu_buffer_layout_bytes(ring->rows),
                             COLL_GPU_CACHE_LINE);
}

static size_t slot_bytes(const coll_gpu_ring_t *ring)
{
    return sizeof(coll_gpu_slot_header_t) +
           (size_t)ring->size * (sizeof(coll_gpu_partition_t) + descriptor_bytes(ring));
}

size_t coll_gpu_ring_bytes(const coll_gpu_ring_t *ring, int slots)
{
    return (size_t)slots * slot_bytes(ring) +
           coll_gpu_round_up((size_t)slots * sizeof(uint64_t), COLL_GPU_CACHE_LINE);
}

static void publish_released(coll_gpu_ring_t *ring)
{
    const coll_gpu_slot_t *earliest = TAILQ_FIRST(&ring->held);

    if (ring->own != NULL) {
        atomic_store_explicit(&ring->own->released,
                              earliest != NULL ? earliest->number : ring->next,
                              memory_order_release);
    }
}

void coll_gpu_ring_place(coll_gpu_ring_t *ring, void *memory, int slots, uint64_t key)
{
    ring->base = memory;
    ring->slot_bytes = slot_bytes(ring);
    ring->descriptor_bytes = descriptor_bytes(ring);
    ring->epoch = (void *)(ring->base + (size_t)slots * ring->slot_bytes);
    ring->slots = slots;
    ring->key = key;
    publish_released(ring);
}

void coll_gpu_ring_announce_opt_out(coll_gpu_ring_t *ring)
{
    ring->announced++;
    if (ring->own != NULL) {
        atomic_store_explicit(&ring->own->opted_out, ring->announced, memory_order_release);
    }
}

bool coll_gpu_ring_opt_out(coll_gpu_ring_t *ring)
{
    if (ring->announced != ring->next) {
        return false;
    }
    ring->next++;
    coll_gpu_ring_announce_opt_out(ring);
    publish_released(ring);
    return true;
}

void coll_gpu_slot_take(coll_gpu_slot_t *slot, coll_gpu_ring_t *ring)
{
    *slot = (coll_gpu_slot_t){.ring = ring, .taken = true, .number = ring->next++};
    TAILQ_INSERT_TAIL(&ring->held, slot, link);
}

void coll_gpu_slot_leave(coll_gpu_slot_t *slot)
{
    if (slot->taken) {
        slot->taken = false;
        TAILQ_REMOVE(&slot->ring->held, slot, link);
        publish_released(slot->ring);
    }
}

bool coll_gpu_slot_has_turn(const coll_gpu_slot_t *slot)
{
    return slot->number == slot->ring->announced;
}

static uint64_t released_by_all(const coll_gpu_ring_t *ring)
{
    uint64_t earliest = UINT64_MAX;

    for (int rank = 0; rank < ring->size; rank++) {
        if (coll_gpu_ring_has(ring, rank)) {
            earliest = coll_gpu_min(earliest, atomic_load_explicit(&ring->cursor[rank]->released,
                                                                   memory_order_acquire));
        }
    }
    return earliest;
}

bool coll_gpu_slot_all_have_left(const coll_gpu_slot_t *slot)
{
    return released_by_all(slot->ring) > slot->number;
}

static coll_gpu_slot_header_t *slot_at(const coll_gpu_ring_t *ring, size_t index)
{
    return (coll_gpu_slot_header_t *)(ring->base + index * ring->slot_bytes);
}

/*
 * Most calls leave most words alone, so a sequence can lie in a slot until its number comes again.
 * The first rank to find the slot free in a new epoch wipes it, and the others keep out until it
 * has.
 */
static bool renew_slot(const coll_gpu_ring_t *ring, size_t index, uint64_t epoch)
{
    uint64_t seen = atomic_load_explicit(&ring->epoch[index], memory_order_acquire);

    if (seen == epoch) {
        return true;
    }
    if (seen == WIPING ||
        !atomic_compare_exchange_strong_explicit(&ring->epoch[index], &seen, WIPING,
                                                 memory_order_relaxed, memory_order_relaxed)) {
        return false;
    }
    memset(slot_at(ring, index), 0, ring->slot_bytes);
    atomic_store_explicit(&ring->epoch[index], epoch, memory_order_release);
    return true;
}

bool coll_gpu_slot_find(coll_gpu_slot_t *slot)
{
    coll_gpu_ring_t *ring = slot->ring;
    size_t index = slot->number % (uint64_t)ring->slots;

    if (slot->number >= ring->free_below) {
        ring->free_below = released_by_all(ring) + (uint64_t)ring->slots;
        if (slot->number >= ring->free_below) {
            return false;
        }
    }
    if (slot->number >= COLL_GPU_EPOCH && !renew_slot(ring, index, slot->number / COLL_GPU_EPOCH)) {
        return false;
    }
    slot->header = slot_at(ring, index);
    return true;
}

void coll_gpu_slot_post(coll_gpu_slot_t *slot)
{
    atomic_store_explicit(&coll_gpu_slot_own_descriptor(slot)->posted,
                          coll_gpu_slot_sequence(slot, 0), memory_order_release);
    slot->ring->announced++;
}

static bool has_posted(const coll_gpu_slot_t *slot, int rank)
{
    return coll_gpu_slot_sees(slot, &coll_gpu_slot_descriptor(slot, rank)->posted, 0);
}

bool coll_gpu_slot_has_opted_out(const coll_gpu_slot_t *slot, int rank)
{
    return atomic_load_explicit(&slot->ring->cursor[rank]->opted_out, memory_order_acquire) >
           slot->number;
}

coll_gpu_status_t coll_gpu_slot_attendance_of(const coll_gpu_slot_t *slot, int rank)
{
    if (!coll_gpu_ring_has(slot->ring, rank) || has_posted(slot, rank)) {
        return COLL_GPU_DONE;
    }
    /* Since the first look it may have posted this call, and opted out of a later one. */
    bool opted_out = coll_gpu_slot_has_opted_out(slot, rank);
    return opted_out && !has_posted(slot, rank) ? COLL_GPU_FALLBACK : COLL_GPU_IN_PROGRESS;
}

coll_gpu_status_t coll_gpu_slot_attendance(coll_gpu_slot_t *slot)
{
    for (int rank = slot->present; rank < slot->ring->size; rank++) {
        coll_gpu_status_t attendance = coll_gpu_slot_attendance_of(slot, rank);

        if (attendance == COLL_GPU_FALLBACK) {
            return attendance;
        }
        slot->present += slot->present == rank && attendance == COLL_GPU_DONE;
    }
    if (slot->present < slot->ring->size) {
        return COLL_GPU_IN_PROGRESS;
    }
    /* The descriptors say what the cursors would, which saves the next call their cache misses. */
    if (slot->ring->serial) {
        slot->ring->free_below = slot->number + (uint64_t)slot->ring->slots;
    }
    return COLL_GPU_DONE;
}

bool coll_gpu_slot_was_posted(const coll_gpu_slot_t *slot, int rank)
{
    coll_gpu_slot_t found = *slot;

    if (slot->ring->base == NULL) {
        return false;
    }
    found.header = slot_at(slot->ring, slot->number % (uint64_t)slot->ring->slots);
    return has_posted(&found, rank);
}

void coll_gpu_slot_say_ready(const coll_gpu_slot_t *slot, uint64_t round)
{
    atomic_store_explicit(&coll_gpu_slot_own_descriptor(slot)->ready,
                          coll_gpu_slot_sequence(slot, round), memory_order_release);
}

bool coll_gpu_slot_others_ready(const coll_gpu_slot_t *slot, uint64_t round)
{
    bool ready = true;

    /* Looks at all, so that the cache misses overlap. */
    for (int rank = 0; rank < slot->ring->size; rank++) {
        ready &= rank == slot->ring->rank || !coll_gpu_ring_has(slot->ring, rank) ||
                 coll_gpu_slot_sees(slot, &coll_gpu_slot_descriptor(slot, rank)->ready, round);
    }
    return ready;
}

/* The note that this call has put in a word; 0 if the word is still an earlier call's. */
static unsigned note_of(const coll_gpu_slot_t *slot, uint64_t word)
{
    bool ours = (word & ~COLL_GPU_FLAG_NOTE) == coll_gpu_slot_sequence(slot, 0);

    return ours ? word & COLL_GPU_FLAG_NOTE : 0;
}

unsigned coll_gpu_slot_note(const coll_gpu_slot_t *slot, coll_gpu_flag_t *word)
{
    return note_of(slot, atomic_load_explicit(word, memory_order_acquire));
}

/* Changes the note only if it is `expected`. That releases; coll_gpu_slot_note acquires. */
static bool change_note(const coll_gpu_slot_t *slot, coll_gpu_flag_t *word, unsigned expected,
                        unsigned note)
{
    uint64_t seen = atomic_load_explicit(word, memory_order_relaxed);

    return note_of(slot, seen) == expected &&
           atomic_compare_exchange_strong_explicit(word, &seen,
                                                   coll_gpu_slot_sequence(slot, 0) | note,
                                                   memory_order_release, memory_order_relaxed);
}

coll_gpu_reason_t coll_gpu_slot_call_off(const coll_gpu_slot_t *slot, coll_gpu_reason_t reason)
{
    change_note(slot, &slot->header->reason, COLL_GPU_NO_REASON, reason);
    return coll_gpu_slot_reason(slot);
}

coll_gpu_reason_t coll_gpu_slot_reason(const coll_gpu_slot_t *slot)
{
    return coll_gpu_slot_note(slot, &slot->header->reason);
}

bool coll_gpu_slot_claim(const coll_gpu_slot_t *slot, int partition)
{
    return change_note(slot, &coll_gpu_slot_partition(slot, partition)->claimed, 0, 1);
}

void coll_gpu_slot_hold(const coll_gpu_slot_t *slot)
{
    unsigned holders = 0;

    do {
        holders = coll_gpu_slot_note(slot, &slot->header->holders);
    } while (!change_note(slot, &slot->header->holders, holders, holders + 1));
}

bool coll_gpu_slot_withdraw(const coll_gpu_slot_t *slot)
{
    unsigned holders = coll_gpu_slot_note(slot, &slot->header->holders);

    return holders < (unsigned)slot->holders_needed &&
           change_note(slot, &slot->header->holders, holders, holders - 1);
}

bool coll_gpu_slot_all_hold(const coll_gpu_slot_t *slot)
{
    return coll_gpu_slot_note(slot, &slot->header->holders) == (unsigned)slot->holders_needed;
}

void coll_gpu_slot_lend(const coll_gpu_slot_t *slot)
{
    coll_gpu_slot_mark(slot, &coll_gpu_slot_partition(slot, slot->ring->rank)->loans, 1);
}

bool coll_gpu_slot_borrow(const coll_gpu_slot_t *slot, int lender)
{
    coll_gpu_flag_t *loans = &coll_gpu_slot_partition(slot, lender)->loans;
    unsigned count = 0;

    do {
        count = coll_gpu_slot_note(slot, loans);
    } while (count > 0 && !change_note(slot, loans, count, count + 1));
    return count > 0;
}

void coll_gpu_slot_give_back(const coll_gpu_slot_t *slot, int lender)
{
    atomic_fetch_sub_explicit(&coll_gpu_slot_partition(slot, lender)->loans, 1,
                              memory_order_release);
}

bool coll_gpu_slot_stop_lending(const coll_gpu_slot_t *slot)
{
    coll_gpu_flag_t *loans = &coll_gpu_slot_partition(slot, slot->ring->rank)->loans;

    change_note(slot, loans, 1, 0);
    return coll_gpu_slot_note(slot, loans) == 0;
}

bool coll_gpu_slot_precedes(const coll_gpu_slot_t *a, const coll_gpu_slot_t *b)
{
    return a->ring != b->ring ? a->ring->key < b->ring->key : a->number < b->number;
}
