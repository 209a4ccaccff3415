#include "gate.h"

#include <sched.h>

/* Tens of microseconds: a wait that long means that a rank has no core. */
enum {
    SPINS_BEFORE_YIELD = 50000
};

void bench_gate_create(bench_gate_t *gate)
{
    int ranks, node_rank, unit;
    MPI_Aint bytes;
    *gate = (bench_gate_t){0};
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &gate->node);
    MPI_Comm_size(gate->node, &gate->node_ranks);
    MPI_Comm_rank(gate->node, &node_rank);
    gate->several_nodes = gate->node_ranks < ranks;

    void *own, *first;
    MPI_Win_allocate_shared(node_rank == 0 ? sizeof *gate->arrivals : 0, 1, MPI_INFO_NULL,
                            gate->node, &own, &gate->window);
    MPI_Win_shared_query(gate->window, 0, &bytes, &unit, &first);
    gate->arrivals = first;
    if (node_rank == 0) {
        atomic_store(gate->arrivals, 0);
    }
    MPI_Barrier(gate->node);
}

static void meet(bench_gate_t *gate, bool drive_mpi)
{
    /* The counter guards no data, so nothing needs ordering. */
    gate->target += (unsigned long)gate->node_ranks;
    atomic_fetch_add_explicit(gate->arrivals, 1, memory_order_relaxed);
    for (long spins = 0; atomic_load_explicit(gate->arrivals, memory_order_relaxed) < gate->target;
         spins++) {
        int found;
        if (drive_mpi) {
            MPI_Iprobe(MPI_ANY_SOURCE, 0, gate->node, &found, MPI_STATUS_IGNORE);
        } else if (spins > SPINS_BEFORE_YIELD) {
            sched_yield();
        }
    }
}

void bench_gate_pass(bench_gate_t *gate)
{
    /*
     * A rank that is still in the previous call may need our progress. Once none is, a second round
     * with no MPI in it releases all within a cache miss of each other.
     */
    if (gate->several_nodes) {
        MPI_Barrier(MPI_COMM_WORLD);
    }
    meet(gate, true);
    meet(gate, false);
}

void bench_gate_destroy(bench_gate_t *gate)
{
    MPI_Win_free(&gate->window);
    MPI_Comm_free(&gate->node);
}
