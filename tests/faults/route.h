/*
 * One call for each way through the component. With the parameters of routes.sh, and three ranks,
 * each takes the path that its name says. Rank 0 is the root.
 */
#ifndef TESTS_ROUTE_H
#define TESTS_ROUTE_H

#include "tests/mpi/check.h"
#include "tests/mpi/job.h"
#include "tests/mpi/trial.h"

enum {
    ROUTE_RANKS = 3,
    LAST_RANK = ROUTE_RANKS - 1
};

typedef struct route {
    const char *name;
    const char *group;
    collective_t collective;
    size_t count;
    memory_t memory;
    path_t path; /* of a rank that has device memory */
    shape_t shape;
    topology_t topology;
    bool user_op;
    bool in_place;
    bool last_on_host;
    bool early; /* rank 0 comes first, and launches its kernel while it waits */
} route_t;

/* The routes that these words name, singly or by group. Both lists end with NULL. */
const route_t **routes_named(char **words);

/* The same call on host buffers. */
route_t route_on_host(const route_t *route);

/* If not, its call is banked in that form, which other routes cover. */
bool route_has_form(const route_t *route, form_t form);

scenario_t route_scenario(const route_t *route, form_t form);

/* Collective. The communicator has had its first collective. */
MPI_Comm route_communicator(const route_t *route);

/* A trial of the route, with data of its own, loaded. */
trial_t *route_trial(const route_t *route, form_t form, MPI_Comm comm);

/* Checks that one call has taken the route's path since `before`. */
void route_expect_path(const route_t *route, form_t form, const path_counts_t *before);

/* Starts a loaded trial and waits for it, and checks its path and its result. */
void route_complete(const route_t *route, trial_t *trial);

/* A whole trial, from its creation to its end. */
void route_run(const route_t *route, form_t form, MPI_Comm comm);

/* Gives the communicator an error handler that lets calls return. */
void route_watch_errors(MPI_Comm comm);

/* trial_try on such a communicator. An error must come through the handler, once. */
int route_try(trial_t *trial);

/*
 * Has this rank come late to the next call, which makes it the executor as a rule. No test may fail
 * if it does not.
 */
void prefer_executor(int rank);

#endif
