/* Graphs, as stream capture builds them, and the user objects that they keep alive. */
#ifndef SIM_GRAPH_H
#define SIM_GRAPH_H

#include "queue.h"

/* The graph that the stream is being captured into, or NULL. */
CUgraph sim_capture_graph(CUstream stream);

CUgraph sim_graph_new(CUcontext context);
/* Takes the work, as a node that follows all others. */
void sim_graph_append(CUgraph graph, sim_work_t *work);
void sim_graph_destroy(CUgraph graph);

/* A list of references to user objects, which a graph, an executable or a queued launch owns. */
typedef struct sim_reference sim_reference_t;

/* With `move`, the references are the caller's, and no new ones are made. */
CUresult sim_references_add(sim_reference_t **list, CUuserObject object, unsigned count, bool move);
sim_reference_t *sim_references_copy(const sim_reference_t *list);
void sim_references_release(sim_reference_t *list);

#endif
