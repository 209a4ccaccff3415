/* Which path calls took, read from the component's MPI_T counters. For the main thread. */
#ifndef TESTS_PATHS_H
#define TESTS_PATHS_H

typedef enum path {
    PATH_ZERO_COPY,
    PATH_BANKED,
    PATH_CONCURRENT,
    PATH_ENQUEUED,
    PATH_STAGED,
    PATH_NETWORK,
    PATH_STOCK,
    PATH_HOST,
    PATH_UNCOUNTED, /* no counter moved */
    PATHS
} path_t;

typedef unsigned path_set_t;
#define PATH_SET(path) (1U << (path))
/* What a blocking call on memory that peers do not map may take, on one node. */
#define UNMAPPED_PATHS (PATH_SET(PATH_BANKED) | PATH_SET(PATH_CONCURRENT))

typedef struct path_counts {
    unsigned long long calls[PATH_UNCOUNTED];
} path_counts_t;

extern const char *const path_names[PATHS];

/* Fails unless the component is loaded. */
void paths_open(void);
void paths_close(void);

path_counts_t paths_read(void);

/* The set of this path, for a call that does not reduce: a CUDA-aware MPI may spare the staging. */
path_set_t paths_for_movement(path_t path);

/* The payload that this process has sent on the network path. */
unsigned long long paths_network_bytes(void);

/*
 * Checks that one call has finished since `before`, on an allowed path, and returns that path.
 * Open MPI's own calls count as host too, so host is the answer only if no other counter moved.
 * Given device memory, coll/han passes it on in calls of its own, which count too.
 */
path_t paths_expect_one(const path_counts_t *before, path_set_t allowed);

/* Checks that `calls` calls have taken `path` since `before`, and none another path but host. */
void paths_expect(const path_counts_t *before, path_t path, int calls);
/* The same for calls that do not reduce, on the paths of paths_for_movement. */
void paths_expect_movement(const path_counts_t *before, path_t path, int calls);

#endif
