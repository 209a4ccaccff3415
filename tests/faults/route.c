#include "route.h"

#include <string.h>
#include <unistd.h>

/* Elements in a block. */
enum {
    SHORT = 100,
    BANKFUL = 1200, /* in the large bin, yet a host bank holds a block for each rank */
    LONG = 3000     /* in the large bin, and several windows or fragments */
};

static const route_t routes[] = {
    {"small", "one-gpu", ALLREDUCE, SHORT, MEMORY_DEVICE, .path = PATH_ZERO_COPY},
    {"large", "one-gpu", ALLTOALL, LONG, MEMORY_DEVICE, PATH_ZERO_COPY, .in_place = true},
    {"spans", "one-gpu", ALLREDUCE, SHORT, MEMORY_TWO_MAPPINGS, .path = PATH_ZERO_COPY},
    {"device-banks", "one-gpu", ALLREDUCE, LONG, MEMORY_POOL, .path = PATH_BANKED},
    {"host-banks", "one-gpu", REDUCE, SHORT, MEMORY_POOL, .path = PATH_BANKED},
    {"pulled-banks", "one-gpu", SCATTER, SHORT, MEMORY_POOL, .path = PATH_BANKED},
    {"pulled-rounds", "one-gpu", SCATTER, LONG, MEMORY_POOL, .path = PATH_BANKED},
    {"long-host-banks", "one-gpu", GATHER, BANKFUL, MEMORY_POOL, .path = PATH_BANKED},
    {"irregular", "one-gpu", ALLGATHER, SHORT, MEMORY_DEVICE, PATH_ZERO_COPY,
     .shape = SHAPE_INDEXED},
    {"concurrent", "one-gpu", ALLGATHER, SHORT, MEMORY_POOL, PATH_CONCURRENT,
     .shape = SHAPE_INDEXED},
    {"pushed", "one-gpu", BCAST, SHORT, MEMORY_DEVICE, .path = PATH_ZERO_COPY},
    {"pulled", "one-gpu", BCAST, LONG, MEMORY_DEVICE, .path = PATH_ZERO_COPY},
    {"sent", "one-gpu", BCAST, SHORT, MEMORY_POOL, .path = PATH_STAGED},
    {"extra-topo", "one-gpu", ALLREDUCE, LONG, MEMORY_DEVICE, PATH_STAGED, .user_op = true},
    {"user-op", "one-gpu", ALLREDUCE, SHORT, MEMORY_DEVICE, PATH_STAGED, .user_op = true},
    {"mixed", "one-gpu", ALLREDUCE, LONG, MEMORY_DEVICE, PATH_STAGED, .last_on_host = true},
    {"mixed-short", "one-gpu", SCATTER, SHORT, MEMORY_DEVICE, PATH_STAGED, .last_on_host = true},
    {"inter", "one-gpu", ALLREDUCE, SHORT, MEMORY_DEVICE, PATH_STAGED, .topology = INTER},
    {"neighbors", "one-gpu", ALLTOALL, SHORT, MEMORY_DEVICE, PATH_ZERO_COPY, .topology = CARTESIAN},
    {"inter-indexed", "one-gpu", ALLTOALL, SHORT, MEMORY_DEVICE, PATH_STAGED,
     .shape = SHAPE_INDEXED, .topology = INTER},
    {"host", "on-host", ALLREDUCE, SHORT, MEMORY_PAGEABLE, .path = PATH_HOST},
    {"barrier", "on-host", BARRIER, 0, MEMORY_PAGEABLE, .path = PATH_HOST},
    {"early", "mps", ALLREDUCE, SHORT, MEMORY_DEVICE, PATH_ZERO_COPY, .in_place = true,
     .early = true},
    /* Rank 1 has a GPU of its own. */
    {"by-gpu", "two-gpus", ALLREDUCE, LONG, MEMORY_DEVICE, .path = PATH_ZERO_COPY},
    {"sums-in-banks", "two-gpus", REDUCE, LONG, MEMORY_DEVICE, .path = PATH_ZERO_COPY},
    {"banks-of-gpus", "two-gpus", REDUCE, LONG, MEMORY_POOL, .path = PATH_BANKED},
    {"concurrent-rounds", "two-gpus", REDUCE_SCATTER_BLOCK, LONG, MEMORY_POOL, PATH_CONCURRENT,
     .in_place = true},
    /* Rank 1 has a node of its own. */
    {"network-sum", "two-nodes", ALLREDUCE, LONG, MEMORY_DEVICE, .path = PATH_NETWORK},
    {"network-copy", "two-nodes", GATHER, LONG, MEMORY_DEVICE, .path = PATH_NETWORK},
    {"network-staged", "two-nodes", ALLREDUCE, SHORT, MEMORY_DEVICE, .path = PATH_STAGED},
};

const route_t **routes_named(char **words)
{
    static const route_t *named[LENGTH(routes) + 1];
    int count = 0;

    CHECK(world_size() == ROUTE_RANKS && *words);
    for (; *words; words++) {
        const int before = count;
        for (const route_t *route = routes; route < routes + LENGTH(routes); route++) {
            if (strcmp(*words, route->name) == 0 || strcmp(*words, route->group) == 0) {
                CHECK(count < LENGTH(routes));
                named[count++] = route;
            }
        }
        if (count == before) {
            FAIL("there is no route or group \"%s\"", *words);
        }
    }
    return named;
}

route_t route_on_host(const route_t *route)
{
    route_t on_host = *route;
    on_host.memory = MEMORY_PAGEABLE;
    on_host.path = PATH_HOST;
    return on_host;
}

bool route_has_form(const route_t *route, form_t form)
{
    return model_path_in_form(route->path, form) == route->path &&
           (!route->early || form == BLOCKING);
}

scenario_t route_scenario(const route_t *route, form_t form)
{
    scenario_t scenario = scenario_plain(route->collective, form, route->count, route->memory);

    scenario.seed = 1; /* its indexed types are irregular */
    scenario.fallback = FALLBACK_POSSIBLE;
    scenario.topology = route->topology;
    scenario.split = route->topology == INTER;
    scenario.in_place = route->in_place;
    if (route->user_op) {
        scenario.op = OP_USER;
        scenario.element = element_of(MPI_UINT64_T);
    }
    for (int rank = 0; rank < ROUTE_RANKS; rank++) {
        for (direction_t direction = SEND; direction <= RECEIVE; direction++) {
            placement_t *placement = &scenario.placements[rank][direction];
            placement->shape = route->shape;
            if (route->last_on_host && rank == LAST_RANK) {
                placement->memory = MEMORY_PAGEABLE;
            }
        }
    }
    return scenario;
}

MPI_Comm route_communicator(const route_t *route)
{
    const scenario_t scenario = route_scenario(route, BLOCKING);
    MPI_Comm comm = route->path == PATH_CONCURRENT
                        ? communicator_with(&scenario, "protocol", "concurrent")
                        : scenario_communicator(&scenario, MPI_COMM_WORLD);
    CHECK_MPI(MPI_Barrier(comm));
    return comm;
}

trial_t *route_trial(const route_t *route, form_t form, MPI_Comm comm)
{
    /* Each has other data, so that none passes on what an earlier one left in a bank. */
    static int serial;
    const scenario_t scenario = route_scenario(route, form);
    trial_t *trial = trial_create(&scenario, comm, world_rank());
    trial->round = serial += 4;
    trial_load(trial);
    return trial;
}

static path_set_t own_path(const route_t *route, form_t form)
{
    const path_t path = route->last_on_host && world_rank() == LAST_RANK
                            ? PATH_HOST
                            : model_path_in_form(route->path, form);
    /* Peers get no table in a context's first call, nor in a start that would have to upload it. */
    if (route->shape == SHAPE_INDEXED && path == PATH_ZERO_COPY) {
        return PATH_SET(PATH_ZERO_COPY) | PATH_SET(PATH_BANKED);
    }
    return collective_reduces(route->collective) ? PATH_SET(path) : paths_for_movement(path);
}

void route_expect_path(const route_t *route, form_t form, const path_counts_t *before)
{
    paths_expect_one(before, own_path(route, form));
}

void route_complete(const route_t *route, trial_t *trial)
{
    trial_complete(trial, own_path(route, trial->scenario.form));
}

void route_run(const route_t *route, form_t form, MPI_Comm comm)
{
    trial_t *trial = route_trial(route, form, comm);
    route_complete(route, trial);
    trial_destroy(trial);
}

static struct {
    int calls;
    int error;
    MPI_Comm comm;
} handled;

static void handle_error(MPI_Comm *comm, int *error, ...)
{
    handled.calls++;
    handled.error = *error;
    handled.comm = *comm;
}

void route_watch_errors(MPI_Comm comm)
{
    MPI_Errhandler handler;
    CHECK_MPI(MPI_Comm_create_errhandler(handle_error, &handler));
    CHECK_MPI(MPI_Comm_set_errhandler(comm, handler));
    CHECK_MPI(MPI_Errhandler_free(&handler));
}

int route_try(trial_t *trial)
{
    handled.calls = 0;
    const int error = trial_try(trial);
    CHECK(handled.calls == (error != MPI_SUCCESS));
    CHECK(error == MPI_SUCCESS || (handled.error == error && handled.comm == trial->comm));
    return error;
}

void prefer_executor(int rank)
{
    CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
    if (world_rank() == rank) {
        usleep(200);
    }
}
