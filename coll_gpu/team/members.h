/*
 * Finds the ranks that meet in a team on one node, and their listings. Callers hold the engine's
 * lock.
 *
 * A team for neighborhood calls has only the ranks of one connected component of the topology,
 * because the bindings drop the empty calls of a rank, or of a component, that has nothing to do.
 * Each listing names its rank's neighbors, so a rank finds its component by following them.
 */
#ifndef COLL_GPU_MEMBERS_H
#define COLL_GPU_MEMBERS_H

#include "coll_gpu/team/team.h"

/* Makes such a team's own listing, and takes all but its neighbors for absent. May give NULL. */
coll_gpu_listing_t *coll_gpu_members_list_neighborhood(coll_gpu_team_t *team);

/* Polled. A listing that is missing is about to be made; a fallback says that one never will. */
coll_gpu_status_t coll_gpu_members_link(coll_gpu_team_t *team);

#endif
