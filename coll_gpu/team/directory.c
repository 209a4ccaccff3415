#include "coll_gpu/team/directory.h"

#include "coll_gpu/memory/liveness.h"

#include <sys/stat.h>

#define LISTINGS (UINT32_C(1) << 18) /* pages cost nothing until they are used */
#define BUCKETS (UINT64_C(2) * LISTINGS)

typedef struct directory {
    uint64_t nonce;
    _Atomic uint32_t count; /* released after the bucket of the latest listing */
    /* An open hash table of positions in `listing`, from 1. Each is released after its key. */
    _Atomic uint32_t bucket[BUCKETS];
    coll_gpu_listing_t listing[LISTINGS];
} directory_t;

static directory_t *own_directory;
static coll_gpu_card_t own_card = {.directory = -1};

void coll_gpu_directory_make_card(coll_gpu_card_t *card)
{
    struct stat status;

    own_card.node = coll_gpu_host_id() + coll_gpu_placement.node;
    own_card.ipc_namespace =
        stat("/proc/self/ns/ipc", &status) == 0 ? status.st_ino : coll_gpu_random();
    own_card.has_driver = coll_gpu_driver_is_present();
    coll_gpu_arena_t *arena =
        own_directory == NULL ? coll_gpu_arena_create(sizeof(directory_t)) : NULL;
    if (arena != NULL) {
        arena->users++;
        own_directory = (directory_t *)arena->region.base;
        own_directory->nonce = own_card.nonce = coll_gpu_random();
        own_card.directory = arena->region.id;
    }
    memcpy(card, &own_card, sizeof *card); /* padding too, as it is sent to others */
}

/* The key's listing; or else NULL, and the bucket in which it would be. */
static coll_gpu_listing_t *look_up(directory_t *directory, uint64_t key, _Atomic uint32_t **bucket)
{
    for (uint64_t i = key;; i++) {
        *bucket = &directory->bucket[i % BUCKETS];

        uint32_t position = atomic_load_explicit(*bucket, memory_order_acquire);
        if (position == 0 || directory->listing[position - 1].key == key) {
            return position != 0 ? &directory->listing[position - 1] : NULL;
        }
    }
}

/* No peer reads past its generation until that has changed. */
static coll_gpu_listing_t *reset_listing(uint64_t key)
{
    _Atomic uint32_t *bucket = NULL;

    if (own_directory == NULL) {
        return NULL;
    }
    coll_gpu_listing_t *listing = look_up(own_directory, key, &bucket);
    if (listing == NULL) {
        uint32_t count = atomic_load_explicit(&own_directory->count, memory_order_relaxed);

        if (count == LISTINGS) {
            return NULL;
        }
        listing = &own_directory->listing[count];
        listing->key = key;
        atomic_store_explicit(bucket, count + 1, memory_order_release);
        atomic_store_explicit(&own_directory->count, count + 1, memory_order_release);
    }
    memset(&listing->reason, 0, sizeof *listing - offsetof(coll_gpu_listing_t, reason));
    return listing;
}

coll_gpu_listing_t *coll_gpu_directory_add(uint64_t key, bool has_stream)
{
    coll_gpu_listing_t *listing = reset_listing(key);

    if (listing != NULL) {
        atomic_init(&listing->stream_step,
                    has_stream ? COLL_GPU_AWAITS_STREAMS : COLL_GPU_HAS_NO_STREAM);
        atomic_store_explicit(&listing->generation, listing->generation + 1, memory_order_release);
    }
    return listing;
}

coll_gpu_listing_t *coll_gpu_directory_add_neighborhood(const coll_gpu_listing_t *whole,
                                                        coll_gpu_adjacency_t adjacency)
{
    coll_gpu_listing_t *listing = reset_listing(~whole->key);

    if (listing != NULL) {
        listing->adjacency = adjacency;
        atomic_store_explicit(&listing->generation, whole->generation, memory_order_release);
    }
    return listing;
}

coll_gpu_status_t coll_gpu_directory_find(const coll_gpu_card_t *card,
                                          const coll_gpu_listing_t *own,
                                          coll_gpu_listing_t **listing)
{
    coll_gpu_arena_t *arena = coll_gpu_arena_find(card->directory);
    directory_t *directory = arena != NULL ? (directory_t *)arena->region.base : NULL;

    if (directory == NULL || directory->nonce != card->nonce) {
        return COLL_GPU_FALLBACK;
    }
    bool full = atomic_load_explicit(&directory->count, memory_order_acquire) == LISTINGS;
    coll_gpu_listing_t *found = look_up(directory, own->key, &(_Atomic uint32_t *){NULL});
    if (found == NULL) {
        return full ? COLL_GPU_FALLBACK : COLL_GPU_IN_PROGRESS;
    }
    if (atomic_load_explicit(&found->generation, memory_order_acquire) != own->generation) {
        return COLL_GPU_IN_PROGRESS;
    }
    arena->users++;
    *listing = found;
    return COLL_GPU_DONE;
}

bool coll_gpu_directory_has_ended(const coll_gpu_card_t *card)
{
    return card != NULL && card->node == own_card.node &&
           card->ipc_namespace == own_card.ipc_namespace &&
           coll_gpu_liveness_has_ended(card->directory + 1);
}
