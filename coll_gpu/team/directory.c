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

/* The peers' directories that are attached. Those with no listing in use go when another comes. */
typedef struct peer {
    struct peer *next;
    coll_gpu_region_t region;
    size_t listings;
} peer_t;

static peer_t own_peer;
static peer_t *peers;

void coll_gpu_directory_make_card(coll_gpu_card_t *card)
{
    struct stat status;
    coll_gpu_region_t region;
    int id = 0;

    own_card.node = coll_gpu_host_id() + coll_gpu_placement.node;
    own_card.ipc_namespace =
        stat("/proc/self/ns/ipc", &status) == 0 ? status.st_ino : coll_gpu_random();
    own_card.has_driver = coll_gpu_driver_is_present();
    if (own_directory == NULL && coll_gpu_region_share(sizeof(directory_t), &id, &region)) {
        own_directory = (directory_t *)region.base;
        own_directory->nonce = own_card.nonce = coll_gpu_random();
        own_card.directory = id;
        own_peer = (peer_t){.region = region, .listings = 1};
        peers = &own_peer;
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

coll_gpu_listing_t *coll_gpu_directory_add(uint64_t key)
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
    /* No peer reads past the generation until that has changed. */
    memset(&listing->reason, 0, sizeof *listing - offsetof(coll_gpu_listing_t, reason));
    atomic_store_explicit(&listing->generation, listing->generation + 1, memory_order_release);
    return listing;
}

static peer_t *attach(const coll_gpu_card_t *card)
{
    peer_t *peer = peers;

    while (peer != NULL && ((directory_t *)peer->region.base)->nonce != card->nonce) {
        peer = peer->next;
    }
    if (peer != NULL) {
        return peer;
    }
    for (peer_t **link = &peers; (peer = *link) != NULL;) {
        if (peer->listings > 0) {
            link = &peer->next;
            continue;
        }
        *link = peer->next;
        coll_gpu_region_unmap(&peer->region);
        free(peer);
    }
    if ((peer = calloc(1, sizeof *peer)) == NULL ||
        !coll_gpu_region_attach(card->directory, &peer->region)) {
        free(peer);
        return NULL;
    }
    peer->next = peers;
    peers = peer;
    /* In another IPC namespace the same id may name something else. */
    return ((directory_t *)peer->region.base)->nonce == card->nonce ? peer : NULL;
}

coll_gpu_status_t coll_gpu_directory_find(const coll_gpu_card_t *card,
                                          const coll_gpu_listing_t *own,
                                          coll_gpu_listing_t **listing)
{
    peer_t *peer = attach(card);

    if (peer == NULL) {
        return COLL_GPU_FALLBACK;
    }
    directory_t *directory = (directory_t *)peer->region.base;
    bool full = atomic_load_explicit(&directory->count, memory_order_acquire) == LISTINGS;
    *listing = look_up(directory, own->key, &(_Atomic uint32_t *){NULL});
    if (*listing == NULL) {
        return full ? COLL_GPU_FALLBACK : COLL_GPU_IN_PROGRESS;
    }
    if (atomic_load_explicit(&(*listing)->generation, memory_order_acquire) != own->generation) {
        return COLL_GPU_IN_PROGRESS;
    }
    peer->listings++;
    return COLL_GPU_DONE;
}

bool coll_gpu_directory_has_ended(const coll_gpu_card_t *card)
{
    return card != NULL && card->node == own_card.node &&
           card->ipc_namespace == own_card.ipc_namespace &&
           coll_gpu_liveness_has_ended(card->directory + 1);
}

void coll_gpu_directory_release(const coll_gpu_listing_t *listing)
{
    for (peer_t *peer = peers; peer != NULL; peer = peer->next) {
        peer->listings -= (uintptr_t)listing - (uintptr_t)peer->region.base < peer->region.bytes;
    }
}
