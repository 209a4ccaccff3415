/*
 * A communicator's topology, in the engine's terms. It is read at the first neighborhood call,
 * since Open MPI attaches a distributed graph only after it has enabled the modules.
 */
#include "mca/coll_gpu.h"

#include <stdlib.h>
#include <string.h>

#include <ompi/mca/topo/base/base.h>

typedef struct mca_coll_gpu_neighborhood {
    coll_gpu_team_t *team;
    coll_gpu_neighbors_t neighbors;
    /* By buffer and block, or NULL for a buffer with no MPI_PROC_NULL neighbor. */
    bool *absent[COLL_GPU_BUFFERS];
    mca_coll_gpu_count_t *counts[COLL_GPU_BUFFERS]; /* of the latest call */
} neighborhood_t;

static void list_neighbors(MPI_Comm comm, int buffer, int count, int *ranks)
{
    if (OMPI_COMM_IS_CART(comm)) {
        for (int i = 0; i < count; i += 2) {
            mca_topo_base_cart_shift(comm, i / 2, 1, &ranks[i], &ranks[i + 1]);
        }
    } else if (OMPI_COMM_IS_GRAPH(comm)) {
        mca_topo_base_graph_neighbors(comm, ompi_comm_rank(comm), count, ranks);
    } else if (count > 0) {
        const mca_topo_base_comm_dist_graph_2_2_0_t *graph = comm->c_topo->mtc.dist_graph;

        memcpy(ranks, buffer == COLL_GPU_SEND ? graph->out : graph->in,
               (size_t)count * sizeof *ranks);
    }
}

static void match_on_grid(const mca_topo_base_comm_cart_2_2_0_t *grid,
                          coll_gpu_matching_t *matching)
{
    bool repeats = false;

    for (int i = 0; i < grid->ndims; i++) {
        repeats |= grid->periods[i] && grid->dims[i] <= 2;
    }
    matching[COLL_GPU_BLOCKING] = COLL_GPU_BY_DIRECTION;
    matching[COLL_GPU_NONBLOCKING] = matching[COLL_GPU_PERSISTENT] =
        repeats ? MCA_COLL_GPU_LIBNBC_MATCHING(mca_coll_gpu_release) : COLL_GPU_BY_DIRECTION;
}

/* The arrays follow the record, widest first. NULL if memory runs out. */
static neighborhood_t *read_topology(MPI_Comm comm)
{
    coll_gpu_neighbors_t neighbors = {0};
    const int *count = neighbors.count;

    mca_topo_base_neighbor_count(comm, &neighbors.count[COLL_GPU_RECV],
                                 &neighbors.count[COLL_GPU_SEND]);

    size_t edges = (size_t)count[COLL_GPU_SEND] + (size_t)count[COLL_GPU_RECV];
    neighborhood_t *made = calloc(
        1, sizeof *made + edges * (sizeof(mca_coll_gpu_count_t) + sizeof(int) + sizeof(bool)));
    if (made == NULL) {
        return NULL;
    }

    mca_coll_gpu_count_t *counts = (mca_coll_gpu_count_t *)(made + 1);
    int *ranks = (int *)(counts + edges);
    bool *absent = (bool *)(ranks + edges);
    for (int b = 0, first = 0; b < COLL_GPU_BUFFERS; first += count[b++]) {
        list_neighbors(comm, b, count[b], neighbors.rank[b] = ranks + first);
        for (int i = first; i < first + count[b]; i++) {
            if (ranks[i] == MPI_PROC_NULL) {
                absent[i] = true;
                made->absent[b] = absent + first;
                made->counts[b] = counts + first;
            }
        }
    }
    if (OMPI_COMM_IS_CART(comm)) {
        match_on_grid(comm->c_topo->mtc.cart, neighbors.matching);
    }
    made->neighbors = neighbors;
    return made;
}

static neighborhood_t *create(const mca_coll_gpu_module_t *module)
{
    neighborhood_t *made = read_topology(module->comm);

    if (made != NULL &&
        (made->team = coll_gpu_team_create_neighborhood(module->team, &made->neighbors)) == NULL) {
        free(made);
        return NULL;
    }
    return made;
}

bool mca_coll_gpu_need_neighborhood(mca_coll_gpu_module_t *module)
{
    return module->neighborhood != NULL || (module->neighborhood = create(module)) != NULL;
}

void mca_coll_gpu_forget_neighborhood(mca_coll_gpu_module_t *module)
{
    if (module->neighborhood != NULL) {
        coll_gpu_team_destroy(module->neighborhood->team);
        free(module->neighborhood);
    }
}

/*
 * The block of an MPI_PROC_NULL neighbor may lie outside the buffer. So it gets a count of 0, or
 * where all blocks have one count is marked as absent.
 */
static void hide_absent_blocks(const neighborhood_t *neighborhood, int b, coll_gpu_buffer_t *buffer)
{
    mca_coll_gpu_count_t *counts = neighborhood->counts[b];

    if (buffer->counts == NULL || counts == NULL) {
        buffer->absent = neighborhood->absent[b];
        return;
    }
    for (int i = 0; i < neighborhood->neighbors.count[b]; i++) {
        counts[i] =
            neighborhood->absent[b][i] ? 0 : (mca_coll_gpu_count_t)coll_gpu_buffer_count(buffer, i);
    }
    buffer->counts = counts;
    buffer->wide_counts = sizeof *counts > sizeof(int);
}

int mca_coll_gpu_enter_neighborhood(mca_coll_gpu_module_t *module, coll_gpu_call_t *call,
                                    MPI_Request *request)
{
    if (!mca_coll_gpu_need_neighborhood(module)) {
        return coll_gpu_forfeit(module->team);
    }
    for (int b = 0; b < COLL_GPU_BUFFERS; b++) {
        hide_absent_blocks(module->neighborhood, b, &call->buffer[b]);
    }
    return mca_coll_gpu_hand_over(module, module->comm, module->neighborhood->team, call, request);
}
