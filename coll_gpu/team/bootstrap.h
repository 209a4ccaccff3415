/*
 * A team's bootstrap finds out where its ranks are, whether they all run the component with the
 * same settings, and on one node gives them their control segment. Any call that needs it advances
 * it, and it never waits for a peer. Callers hold the engine's lock.
 *
 * On one node it sends no message: the first rank lists the segment, and the others join.
 * The first call in which no rank opts out sees all of them there. Across nodes the ranks compare
 * their settings by messages, and each network then has a segment for the ranks of a node.
 */
#ifndef COLL_GPU_BOOTSTRAP_H
#define COLL_GPU_BOOTSTRAP_H

#include "coll_gpu/team/directory.h"
#include "coll_gpu/team/oob.h"

typedef struct coll_gpu_team coll_gpu_team_t;

/* The message of each round across nodes. */
typedef struct coll_gpu_greeting {
    uint64_t reason; /* the greatest that its sender has heard of */
    coll_gpu_settings_t settings;
} coll_gpu_greeting_t;

typedef struct coll_gpu_bootstrap {
    coll_gpu_oob_t oob;

    bool is_local; /* it is known, with no card read, that no call will cross nodes */
    bool is_located;
    bool is_done;
    int with_cards;           /* ranks below this are known to have the component */
    coll_gpu_reason_t reason; /* why the ranks have no segment, once they are located */
    int error;                /* with which a peer has aborted the team, or a message has failed */

    coll_gpu_listing_t *own;          /* NULL if it has none */
    coll_gpu_listing_t **listings;    /* by rank; NULL until it is found */
    bool is_linked;                   /* all are found */
    coll_gpu_greeting_t greetings[2]; /* its own, and the latest to come */
} coll_gpu_bootstrap_t;

/* Both are local. The team has its members, its settings and an unopened segment by then. */
void coll_gpu_bootstrap_init(coll_gpu_team_t *team);
void coll_gpu_bootstrap_release(coll_gpu_team_t *team);

/* Reads the ranks' cards, the first time. Returns `reason`, which is none if they share a node. */
coll_gpu_reason_t coll_gpu_bootstrap_locate(coll_gpu_team_t *team);
/* Whether all ranks have the component. Unlike `reason`, this may take every rank's card. */
bool coll_gpu_bootstrap_all_have_component(coll_gpu_team_t *team);
/* The same on all ranks. For a job on one node this reads no card. */
bool coll_gpu_bootstrap_spans_nodes(coll_gpu_team_t *team);
/* Whether some rank of the node is known to have come to a call that needs the bootstrap. */
bool coll_gpu_bootstrap_has_begun(coll_gpu_team_t *team);

/*
 * These are polled once the ranks are located, and fail with `error`. They fall back with `reason`,
 * which may itself be an error; or with none if some rank has opted out of the slot's call.
 */
coll_gpu_status_t coll_gpu_bootstrap_on_node(coll_gpu_team_t *team, const coll_gpu_slot_t *slot);
coll_gpu_status_t coll_gpu_bootstrap_across_nodes(coll_gpu_team_t *team);

/* For messages: done if the rank has come to the slot's call, and a fallback if none can tell. */
coll_gpu_status_t coll_gpu_bootstrap_arrival(coll_gpu_team_t *team, const coll_gpu_slot_t *slot,
                                             int rank);

#endif
