/*
 * Where a communicator's ranks are, and the parameters that the choice of a path there depends on.
 * The tests work it out from host names, UUIDs and MPI_T, and never ask the component.
 */
#ifndef TESTS_SITE_H
#define TESTS_SITE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    MAX_RANKS = 17 /* nodes enough for two levels */
};

/* What the parameters say of a blocking call within a node. */
typedef enum protocol {
    PROTOCOL_UNKNOWN, /* as where it depends on the bin */
    PROTOCOL_AUTO,
    PROTOCOL_DIRECT,
    PROTOCOL_CONCURRENT
} protocol_t;

typedef struct site {
    int nodes;
    int gpus;               /* on all of them */
    int most_leaders;       /* on one */
    int node_of[MAX_RANKS]; /* named by its lowest rank */
    int members[MAX_RANKS]; /* on the rank's node */
    int gpu_of[MAX_RANKS];  /* named by its lowest rank */
    bool is_leader[MAX_RANKS];
    bool takes_turns[MAX_RANKS]; /* with any other rank on its GPU, as MPS is off */
    bool crowded[MAX_RANKS]; /* and the job has another there, if only outside the communicator */
    bool may_rest;           /* on banks, since concurrent kernels may pause */
    bool reproducible;
} site_t;

/* Collective over the job, with each rank's context current. */
void site_open(void);

/* Of the communicator that has these world ranks, in this order. */
site_t site_of(int ranks, const int *world_ranks);
site_t site_of_world(void);

#define SITE_AUTOMATIC SIZE_MAX

/* The value of coll_gpu_COLLECTIVE_small_max: a size, or SITE_AUTOMATIC. */
size_t site_small_max(const char *collective);
protocol_t site_protocol(const char *collective);

#endif
