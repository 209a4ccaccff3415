/*
 * The barrier before a timed call. MPI_Barrier would not do: its cost, and how far apart it lets
 * the ranks go, belong to the stack under test. The ranks of a node spin on one shared counter.
 */
#ifndef BENCH_GATE_H
#define BENCH_GATE_H

#include <mpi.h>
#include <stdatomic.h>
#include <stdbool.h>

typedef struct bench_gate {
    MPI_Comm node;
    MPI_Win window;
    atomic_ulong *arrivals; /* shared by the node */
    unsigned long target;   /* the count at which the latest round opens */
    int node_ranks;
    bool several_nodes;
} bench_gate_t;

/* All three are collective over MPI_COMM_WORLD. */
void bench_gate_create(bench_gate_t *gate);
void bench_gate_pass(bench_gate_t *gate);
void bench_gate_destroy(bench_gate_t *gate);

#endif
