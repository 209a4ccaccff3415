#include "coll_gpu/team/members.h"

#include <stdlib.h>

#include "coll_gpu/plan/encode.h"

_Static_assert(COLL_GPU_MAX_FAN <= 64 * COLL_GPU_RANK_SET_WORDS, "a set holds a node's ranks");

coll_gpu_listing_t *coll_gpu_members_list_neighborhood(coll_gpu_team_t *team)
{
    const coll_gpu_neighbors_t *neighbors = team->members.neighbors;
    coll_gpu_adjacency_t adjacency = {.degree = coll_gpu_members_rows(&team->members)};
    coll_gpu_rank_set_t absent = {0};

    coll_gpu_rank_set_add(&adjacency.ranks, team->members.rank);
    for (int buffer = 0; buffer < COLL_GPU_BUFFERS; buffer++) {
        for (int i = 0; i < neighbors->count[buffer]; i++) {
            if (neighbors->rank[buffer][i] != MPI_PROC_NULL) {
                coll_gpu_rank_set_add(&adjacency.ranks, neighbors->rank[buffer][i]);
            }
        }
    }
    for (int rank = 0; rank < team->members.size; rank++) {
        if (!coll_gpu_rank_set_has(&adjacency.ranks, rank)) {
            coll_gpu_rank_set_add(&absent, rank);
        }
    }
    coll_gpu_segment_shape(&team->segment, absent, adjacency.degree);
    return coll_gpu_directory_add_neighborhood(team->whole->bootstrap.own, adjacency);
}

/* Returns whether its neighbors are news. */
static bool adopt_listing(coll_gpu_team_t *team, int rank)
{
    coll_gpu_listing_t *listing = team->bootstrap.listings[rank];
    coll_gpu_segment_t *segment = &team->segment;
    coll_gpu_rank_set_t absent = segment->ring->absent;
    bool news = coll_gpu_rank_set_remove(&absent, &listing->adjacency.ranks);

    for (int i = 0; i < COLL_GPU_RINGS; i++) {
        segment->cursors[i * team->members.size + rank] = &listing->cursor[i];
    }
    coll_gpu_segment_shape(segment, absent,
                           (int)coll_gpu_max(segment->ring->rows, listing->adjacency.degree));
    return news;
}

coll_gpu_status_t coll_gpu_members_link(coll_gpu_team_t *team)
{
    coll_gpu_bootstrap_t *bootstrap = &team->bootstrap;

    if (bootstrap->listings == NULL) {
        bootstrap->listings = calloc((size_t)team->members.size, sizeof(coll_gpu_listing_t *));
    }
    if (bootstrap->listings == NULL || !coll_gpu_segment_need_cursors(&team->segment)) {
        return COLL_GPU_FALLBACK;
    }
    for (bool again = !bootstrap->is_linked; again;) {
        int missing = 0;

        again = false;
        for (int rank = 0; rank < team->members.size; rank++) {
            if (bootstrap->listings[rank] != NULL || !coll_gpu_ring_has(team->segment.ring, rank)) {
                continue;
            }

            coll_gpu_status_t status =
                coll_gpu_directory_find(coll_gpu_services.card(team->comm, rank), bootstrap->own,
                                        &bootstrap->listings[rank]);
            if (status == COLL_GPU_FALLBACK) {
                return status;
            }
            missing += status == COLL_GPU_IN_PROGRESS;
            again |= status == COLL_GPU_DONE && adopt_listing(team, rank);
        }
        bootstrap->is_linked = missing == 0 && !again;
    }
    return bootstrap->is_linked ? COLL_GPU_DONE : COLL_GPU_IN_PROGRESS;
}
