#include "scenario.h"

#include "check.h"
#include "neighbors.h"
#include "random.h"

#include <stdio.h>
#include <stdlib.h>

const char *const collective_names[COLLECTIVES] = {"bcast",          "gather",
                                                   "gatherv",        "scatter",
                                                   "scatterv",       "allgather",
                                                   "allgatherv",     "alltoall",
                                                   "alltoallv",      "alltoallw",
                                                   "reduce",         "allreduce",
                                                   "reduce_scatter", "reduce_scatter_block",
                                                   "scan",           "exscan",
                                                   "barrier",        "reduce_local"};

const char *const form_names[FORMS + 1] = {"blocking", "nonblocking", "persistent", NULL};

bool collective_reduces(collective_t collective)
{
    return collective >= REDUCE && collective != BARRIER;
}

bool collective_is_uneven(collective_t collective)
{
    return collective == GATHERV || collective == SCATTERV || collective == ALLGATHERV ||
           collective == ALLTOALLV || collective == ALLTOALLW || collective == REDUCE_SCATTER;
}

bool collective_exists(collective_t collective, topology_t topology)
{
    switch (topology) {
    case INTRA:
        return true;
    case INTER:
        return collective != SCAN && collective != EXSCAN && collective != REDUCE_LOCAL;
    default:
        return collective >= ALLGATHER && collective <= ALLTOALLW;
    }
}

scenario_t scenario_among(int ranks, collective_t collective, form_t form, size_t count,
                          memory_t memory)
{
    CHECK(ranks <= MAX_RANKS);
    scenario_t scenario = {
        .seed = random_at(count, collective * FORMS + form),
        .collective = collective,
        .form = form,
        .ranks = ranks,
        .element = element_of(MPI_INT),
        .op = collective_reduces(collective) ? OP_SUM : OP_NONE,
        .count = count,
        .granule = 1,
    };
    scenario_set_memory(&scenario, memory);
    return scenario;
}

scenario_t scenario_plain(collective_t collective, form_t form, size_t count, memory_t memory)
{
    return scenario_among(collective == REDUCE_LOCAL ? 1 : world_size(), collective, form, count,
                          memory);
}

void scenario_set_memory(scenario_t *scenario, memory_t memory)
{
    for (int rank = 0; rank < MAX_RANKS; rank++) {
        scenario_set_rank_memory(scenario, rank, memory);
    }
}

void scenario_set_rank_memory(scenario_t *scenario, int rank, memory_t memory)
{
    scenario->placements[rank][SEND].memory = memory;
    scenario->placements[rank][RECEIVE].memory = memory;
}

void scenario_locate(scenario_t *scenario, const site_t *site)
{
    scenario->site = *site;
    if (scenario->collective != BARRIER) {
        char name[32];
        snprintf(name, sizeof name, "%s%s", scenario_is_neighborhood(scenario) ? "neighbor_" : "",
                 collective_names[scenario->collective]);
        scenario->small_max = site_small_max(name);
        scenario->protocol = site_protocol(name);
    }
}

const char *scenario_describe(const scenario_t *scenario)
{
    static const char *const topologies[TOPOLOGIES] = {"intracommunicator", "intercommunicator",
                                                       "cartesian", "graph", "distributed graph"};
    static _Thread_local char text[2048];
    int length = snprintf(text, sizeof text, "%s %s%s, %s of %d (split %d), root %d, %zu x %s, %s",
                          form_names[scenario->form], collective_names[scenario->collective],
                          scenario->in_place ? " in place" : "", topologies[scenario->topology],
                          scenario->ranks, scenario->split, scenario->root, scenario->count,
                          scenario->element->name, op_names[scenario->op]);
    if (scenario_is_neighborhood(scenario)) {
        length += neighbors_describe(scenario, text + length, sizeof text - length);
    }
    for (int rank = 0; rank < scenario->ranks; rank++) {
        const placement_t *send = &scenario->placements[rank][SEND];
        const placement_t *receive = &scenario->placements[rank][RECEIVE];
        length += snprintf(
            text + length, sizeof text - length, "\n  rank %d sends %s %s +%d, receives %s %s +%d",
            rank, memory_names[send->memory], shape_names[send->shape], send->offset,
            memory_names[receive->memory], shape_names[receive->shape], receive->offset);
    }
    return text;
}

int scenario_peers(const scenario_t *scenario, int rank, direction_t direction, int *peers)
{
    if (scenario_is_neighborhood(scenario)) {
        return neighbors_list(scenario, rank, direction, peers);
    }
    int count = 0;
    for (int peer = 0; peer < scenario->ranks; peer++) {
        if (scenario->topology == INTRA || (rank < scenario->split) != (peer < scenario->split)) {
            peers[count++] = peer;
        }
    }
    return count;
}

static MPI_Comm create_inter(const scenario_t *scenario, MPI_Comm parent)
{
    int rank;
    CHECK_MPI(MPI_Comm_rank(parent, &rank));
    const bool lower = rank < scenario->split;
    MPI_Comm group;
    MPI_Comm comm;
    CHECK_MPI(MPI_Comm_split(parent, lower, rank, &group));
    CHECK_MPI(MPI_Intercomm_create(group, 0, parent, lower ? scenario->split : 0, 0, &comm));
    CHECK_MPI(MPI_Comm_free(&group));
    return comm;
}

MPI_Comm scenario_communicator(const scenario_t *scenario, MPI_Comm parent)
{
    MPI_Comm comm;
    switch (scenario->topology) {
    case INTRA:
        CHECK_MPI(MPI_Comm_dup(parent, &comm));
        return comm;
    case INTER:
        return create_inter(scenario, parent);
    default:
        return neighbors_communicator(scenario, parent);
    }
}

char *parameter_exchange(const char *name, const char *value)
{
    char full_name[80];
    int index;
    int length;
    MPI_T_cvar_handle handle;
    snprintf(full_name, sizeof full_name, "coll_gpu_%s", name);
    CHECK_MPI(MPI_T_cvar_get_index(full_name, &index));
    CHECK_MPI(MPI_T_cvar_handle_alloc(index, NULL, &handle, &length));

    char *before = checked_calloc(length + 1, 1);
    CHECK_MPI(MPI_T_cvar_read(handle, before));
    CHECK_MPI(MPI_T_cvar_write(handle, value));
    CHECK_MPI(MPI_T_cvar_handle_free(&handle));
    return before;
}

MPI_Comm communicator_with(const scenario_t *scenario, const char *name, const char *value)
{
    char *before = parameter_exchange(name, value);
    MPI_Comm comm = scenario_communicator(scenario, MPI_COMM_WORLD);
    free(parameter_exchange(name, before));
    free(before);
    return comm;
}

MPI_Comm duplicate_world_with(const char *name, const char *value)
{
    return communicator_with(&(scenario_t){.topology = INTRA}, name, value);
}
