/*
 * One collective call, described for all its ranks at once. It is plain data that every rank
 * derives alike, so each knows what the others send without asking them.
 */
#ifndef TESTS_SCENARIO_H
#define TESTS_SCENARIO_H

#include "buffer.h"
#include "layout.h"
#include "site.h"

typedef enum collective {
    BCAST,
    GATHER,
    GATHERV,
    SCATTER,
    SCATTERV,
    ALLGATHER,
    ALLGATHERV,
    ALLTOALL,
    ALLTOALLV,
    ALLTOALLW,
    REDUCE,
    ALLREDUCE,
    REDUCE_SCATTER,
    REDUCE_SCATTER_BLOCK,
    SCAN,
    EXSCAN,
    BARRIER,
    REDUCE_LOCAL,
    COLLECTIVES
} collective_t;

typedef enum form {
    BLOCKING,
    NONBLOCKING,
    PERSISTENT,
    FORMS
} form_t;

/* On the last three, the allgathers and alltoalls are their neighbourhood forms. */
typedef enum topology {
    INTRA,
    INTER, /* between the ranks below `split` and the rest */
    CARTESIAN,
    GRAPH,
    DIST_GRAPH,
    TOPOLOGIES
} topology_t;

typedef enum direction {
    SEND,
    RECEIVE
} direction_t;

enum {
    MAX_BLOCKS = 18, /* of a buffer: with repeated edges, more than there are ranks */
    MAX_DIMENSIONS = 3,
    MAX_EDGES = 48
};

typedef unsigned rank_set_t;
#define RANK_SET(rank) (1U << (rank))

typedef struct grid {
    int dimensions; /* 0 stands for a line, with MPI_PROC_NULL at both ends */
    int sizes[MAX_DIMENSIONS];
    int periodic[MAX_DIMENSIONS];
    bool tight; /* buffers have no room for the blocks of MPI_PROC_NULL */
} grid_t;

typedef struct graph {
    int edge_count;
    unsigned char edges[MAX_EDGES][2]; /* the rank at each end, by direction_t */
    bool given_by_root;                /* to MPI_Dist_graph_create */
} graph_t;

/* Whether something outside the call bars the fast path. */
typedef enum fallback {
    FALLBACK_NONE,
    FALLBACK_POSSIBLE,
    FALLBACK_NO_IPC, /* between GPUs at least */
    FALLBACK_LINKS,  /* between some GPUs there is only PCIe, or no link to use */
    FALLBACK_UNKNOWN /* the path is not the default algorithm's */
} fallback_t;

typedef struct placement {
    memory_t memory;
    shape_t shape;
    int offset; /* bytes past a 16-byte boundary */
} placement_t;

typedef struct scenario {
    uint64_t seed; /* of the data, the derived types and the uneven counts */
    collective_t collective;
    form_t form;
    topology_t topology;
    grid_t grid;
    graph_t graph;
    fallback_t fallback;
    site_t site;         /* all zeros for one node */
    size_t small_max;    /* the parameter, from scenario_locate */
    protocol_t protocol; /* likewise */
    int ranks;
    int split;
    int root;
    bool in_place;
    bool full_blocks; /* even in the v and w forms */
    bool new_buffers; /* no call has had its allocations, and churn_begin is in force */
    const element_t *element;
    op_t op;
    size_t count;   /* elements in a block; in the v and w forms, the most */
    size_t granule; /* every count is a multiple of it */
    placement_t placements[MAX_RANKS][2];
} scenario_t;

extern const char *const collective_names[COLLECTIVES];
extern const char *const form_names[FORMS + 1]; /* ends with NULL */

bool collective_reduces(collective_t collective);
bool collective_is_uneven(collective_t collective);
bool collective_exists(collective_t collective, topology_t topology);

static inline bool scenario_is_neighborhood(const scenario_t *scenario)
{
    return scenario->topology >= CARTESIAN;
}

/* A call on all ranks of the job, with root 0, summing or moving MPI_INT in one kind of memory. */
scenario_t scenario_plain(collective_t collective, form_t form, size_t count, memory_t memory);
/* The same on so many ranks, in a job of any size. */
scenario_t scenario_among(int ranks, collective_t collective, form_t form, size_t count,
                          memory_t memory);
void scenario_set_memory(scenario_t *scenario, memory_t memory);
void scenario_set_rank_memory(scenario_t *scenario, int rank, memory_t memory);
void scenario_locate(scenario_t *scenario, const site_t *site);

/* A call on at most `max_ranks` ranks, weighted so that every path is common. */
scenario_t scenario_draw(uint64_t seed, int max_ranks);
/* Another call on the communicator of a neighborhood call: among neighbors, or among all ranks. */
scenario_t scenario_draw_after(uint64_t seed, const scenario_t *first);

/* Removes what Open MPI's own collectives get wrong on host buffers, with or without coll/gpu. */
void scenario_avoid_stock_bugs(scenario_t *scenario);

/* The text lasts until the thread's next call. */
const char *scenario_describe(const scenario_t *scenario);

/* Lists the ranks that `rank` has a block for, in the order of the blocks. Returns how many. */
int scenario_peers(const scenario_t *scenario, int rank, direction_t direction, int *peers);

/* The communicator for the call, made from one of `ranks` ranks. The caller frees it. */
MPI_Comm scenario_communicator(const scenario_t *scenario, MPI_Comm parent);
/* That of the world, or its duplicate, made while coll_gpu_NAME has this value. */
MPI_Comm communicator_with(const scenario_t *scenario, const char *name, const char *value);
MPI_Comm duplicate_world_with(const char *name, const char *value);

/* Sets coll_gpu_NAME, and returns its former value, which the caller frees. */
char *parameter_exchange(const char *name, const char *value);

#endif
