/*
 * What the files of this folder share. They are linked ahead of the engine, so that a function here
 * takes the place of the engine's of that name. Every variable is one rank's own.
 */
#ifndef TESTS_PROTOCOL_RANK_H
#define TESTS_PROTOCOL_RANK_H

#include "coll_gpu/engine/request.h"
#include "tests/protocol/world.h"

struct coll_gpu_comm {
    coll_gpu_team_t team;
    coll_gpu_team_t neighborhood;
};

/* A call that is under way. */
typedef struct pending {
    const call_t *call; /* NULL if there is none */
    int index;
    coll_gpu_request_t *request;
    const coll_gpu_staging_t *bank; /* that it has asked for */
    int64_t clock;                  /* 0 until it is read */
    kernel_t kernel;                /* that is being encoded */
} pending_t;

extern int self;
extern pending_t *current; /* that is taking a step */
extern coll_gpu_context_t fake_context;
extern const coll_gpu_services_t fake_services;

static inline bool is_among(unsigned some)
{
    return (some & RANK(self)) != 0;
}

/* The one rank that makes all of them fall back or fail, as a set; or the empty one. */
static inline unsigned culprit(const call_t *call)
{
    unsigned some = call->on_host | call->failing | scenario->other_settings;

    return __builtin_popcount(some) == 1 && !scenario->pairwise ? some : 0;
}

/* Has the GPU fill the current call's source. */
void fill_on_default_stream(void);

#endif
