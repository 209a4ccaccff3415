/* From a trial to the MPI function that it stands for. */
#include "check.h"
#include "trial.h"

#if OMPI_MAJOR_VERSION >= 5
#define PERSISTENT(Name) MPI_##Name##_init
#else
#include <mpi-ext.h>
#define PERSISTENT(Name) MPIX_##Name##_init
#endif

/* MPI_Name, MPI_Iname or MPI_Name_init, as the trial's form says. */
#define CALL(Name, name, ...)                                                                      \
    (trial->scenario.form == BLOCKING ? MPI_##Name(__VA_ARGS__)                                    \
     : trial->scenario.form == NONBLOCKING                                                         \
         ? MPI_I##name(__VA_ARGS__, &trial->request)                                               \
         : PERSISTENT(Name)(__VA_ARGS__, MPI_INFO_NULL, &trial->request))

#define EVEN(argument) (argument)->count, (argument)->type
#define UNEVEN(argument) (argument)->counts, (argument)->displacements, (argument)->type
#define TYPED(argument, displacements)                                                             \
    (argument)->counts, (argument)->displacements, (argument)->types

static int first_of_group(const scenario_t *scenario, int rank)
{
    return rank < scenario->split ? 0 : scenario->split;
}

static int root_argument(const trial_t *trial)
{
    const scenario_t *scenario = &trial->scenario;
    const int roots_group = first_of_group(scenario, scenario->root);
    if (scenario->topology != INTER || first_of_group(scenario, trial->rank) != roots_group) {
        return scenario->root - roots_group;
    }
    return trial->rank == scenario->root ? MPI_ROOT : MPI_PROC_NULL;
}

static void *address_or_in_place(const trial_t *trial, const argument_t *argument)
{
    return trial->scenario.in_place && !argument->side.used ? MPI_IN_PLACE : argument->address;
}

/* The argument that gives the count and type to a call that has only one of each. */
static const argument_t *described(const trial_t *trial)
{
    return trial->send.side.used ? &trial->send : &trial->receive;
}

/* Open MPI wants a valid type even from the ranks of an intercommunicator that take no part. */
static MPI_Datatype only_type(const trial_t *trial)
{
    return described(trial)->side.used ? described(trial)->type : trial->scenario.element->type;
}

static int only_count(const trial_t *trial)
{
    return described(trial)->side.used ? described(trial)->count : (int)trial->scenario.count;
}

static int invoke_neighborhood(trial_t *trial)
{
    const argument_t *send = &trial->send;
    const argument_t *receive = &trial->receive;
    const void *from = send->address;
    void *to = receive->address;
    MPI_Comm comm = trial->comm;
    switch (trial->scenario.collective) {
    case ALLGATHER:
        return CALL(Neighbor_allgather, neighbor_allgather, from, EVEN(send), to, EVEN(receive),
                    comm);
    case ALLGATHERV:
        return CALL(Neighbor_allgatherv, neighbor_allgatherv, from, EVEN(send), to, UNEVEN(receive),
                    comm);
    case ALLTOALL:
        return CALL(Neighbor_alltoall, neighbor_alltoall, from, EVEN(send), to, EVEN(receive),
                    comm);
    case ALLTOALLV:
        return CALL(Neighbor_alltoallv, neighbor_alltoallv, from, UNEVEN(send), to, UNEVEN(receive),
                    comm);
    default:
        return CALL(Neighbor_alltoallw, neighbor_alltoallw, from, TYPED(send, byte_displacements),
                    to, TYPED(receive, byte_displacements), comm);
    }
}

static int invoke_movement(trial_t *trial)
{
    const argument_t *send = &trial->send;
    const argument_t *receive = &trial->receive;
    const void *from = address_or_in_place(trial, send);
    void *to = receive->address;
    const int root = root_argument(trial);
    MPI_Comm comm = trial->comm;
    switch (trial->scenario.collective) {
    case BARRIER:
        return CALL(Barrier, barrier, comm);
    case BCAST:
        return CALL(Bcast, bcast, described(trial)->address, only_count(trial), only_type(trial),
                    root, comm);
    case GATHER:
        return CALL(Gather, gather, from, EVEN(send), to, EVEN(receive), root, comm);
    case GATHERV:
        return CALL(Gatherv, gatherv, from, EVEN(send), to, UNEVEN(receive), root, comm);
    case SCATTER:
        to = address_or_in_place(trial, receive);
        return CALL(Scatter, scatter, send->address, EVEN(send), to, EVEN(receive), root, comm);
    case SCATTERV:
        to = address_or_in_place(trial, receive);
        return CALL(Scatterv, scatterv, send->address, UNEVEN(send), to, EVEN(receive), root, comm);
    case ALLGATHER:
        return CALL(Allgather, allgather, from, EVEN(send), to, EVEN(receive), comm);
    case ALLGATHERV:
        return CALL(Allgatherv, allgatherv, from, EVEN(send), to, UNEVEN(receive), comm);
    case ALLTOALL:
        return CALL(Alltoall, alltoall, from, EVEN(send), to, EVEN(receive), comm);
    case ALLTOALLV:
        return CALL(Alltoallv, alltoallv, from, UNEVEN(send), to, UNEVEN(receive), comm);
    default:
        return CALL(Alltoallw, alltoallw, from, TYPED(send, displacements), to,
                    TYPED(receive, displacements), comm);
    }
}

static const int *list_shares(trial_t *trial)
{
    const scenario_t *scenario = &trial->scenario;
    const int first = first_of_group(scenario, trial->rank);
    for (int rank = first; rank < scenario->ranks; rank++) {
        trial->shares[rank - first] =
            (int)(model_share(scenario, rank) / described(trial)->layouts[0]->length);
    }
    return trial->shares;
}

static int invoke_reduction(trial_t *trial)
{
    const void *from = address_or_in_place(trial, &trial->send);
    void *to = trial->receive.address;
    const int count = only_count(trial);
    MPI_Datatype type = only_type(trial);
    MPI_Op op = trial->op;
    MPI_Comm comm = trial->comm;
    switch (trial->scenario.collective) {
    case REDUCE:
        return CALL(Reduce, reduce, from, to, count, type, op, root_argument(trial), comm);
    case ALLREDUCE:
        return CALL(Allreduce, allreduce, from, to, count, type, op, comm);
    case REDUCE_SCATTER:
        return CALL(Reduce_scatter, reduce_scatter, from, to, list_shares(trial), type, op, comm);
    case REDUCE_SCATTER_BLOCK:
        return CALL(Reduce_scatter_block, reduce_scatter_block, from, to, *list_shares(trial), type,
                    op, comm);
    case SCAN:
        return CALL(Scan, scan, from, to, count, type, op, comm);
    case EXSCAN:
        return CALL(Exscan, exscan, from, to, count, type, op, comm);
    default:
        return MPI_Reduce_local(from, to, count, type, op);
    }
}

int trial_invoke(trial_t *trial)
{
    if (scenario_is_neighborhood(&trial->scenario)) {
        return invoke_neighborhood(trial);
    }
    return collective_reduces(trial->scenario.collective) ? invoke_reduction(trial)
                                                          : invoke_movement(trial);
}
