/*
 * The process topology of a scenario: who its ranks' neighbors are, which blocks the stock
 * component matches, and the communicator. For the main thread.
 */
#ifndef TESTS_NEIGHBORS_H
#define TESTS_NEIGHBORS_H

#include "scenario.h"

/* Makes the topology a graph with edges such as "01 10 22". In a GRAPH each runs both ways. */
void neighbors_connect(scenario_t *scenario, topology_t topology, const char *edges);

/* Draws a topology for the scenario's ranks. */
void neighbors_draw(scenario_t *scenario, uint64_t *random);

/* As scenario_peers. */
int neighbors_list(const scenario_t *scenario, int rank, direction_t direction, int *peers);

/* Which of its sender's blocks arrives in this receive block of an alltoall. */
int neighbors_sent_block(const scenario_t *scenario, int rank, int block);

/* The ranks that edges join to this one, in either direction and over any distance. */
rank_set_t neighbors_component(const scenario_t *scenario, int rank);

/* As snprintf. */
int neighbors_describe(const scenario_t *scenario, char *text, size_t size);

/* As scenario_communicator. */
MPI_Comm neighbors_communicator(const scenario_t *scenario, MPI_Comm parent);

#endif
