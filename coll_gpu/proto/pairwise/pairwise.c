/*
 * The root and each receiver agree on a route from their two descriptors, so a rank that is late
 * delays no other receiver. root.c and receiver.c have the phases that follow the post.
 *
 * Each receiver has the partition of its rank. Whoever serves it writes `done` there: the root if
 * it pushes or sends a message, or else the receiver's own kernel. The root writes `declined` and
 * the receiver `asks`, to turn to a message. Borrowers and the lender count in `loans`.
 *
 * Only the root can make the whole call fall back, and only before it says that it is ready. So a
 * receiver never opts out, whatever its memory. A later failure reaches the pair that it concerns.
 */
#include "coll_gpu/proto/pairwise/pairwise.h"

#include "coll_gpu/proto/pairwise/pair.h"
#include "coll_gpu/task/describe.h"

static coll_gpu_status_t start(coll_gpu_task_t *task)
{
    *(coll_gpu_pair_t *)task->state = (coll_gpu_pair_t){0};
    coll_gpu_task_describe(task);
    return coll_gpu_task_again(task);
}

static coll_gpu_status_t progress(coll_gpu_task_t *task)
{
    if (task->slot.header == NULL) {
        COLL_GPU_TRY(coll_gpu_task_post(task, NULL));
    }
    return (coll_gpu_call_is_root(&task->call)
                ? coll_gpu_pair_progress_root
                : coll_gpu_pair_progress_receiver)(task, task->state);
}

static size_t state_size(const coll_gpu_team_t *team)
{
    return sizeof(coll_gpu_pair_t) + (size_t)team->members.size * sizeof(coll_gpu_receiver_t);
}

const coll_gpu_proto_t coll_gpu_proto_pairwise = {
    .state_size = state_size, .start = start, .progress = progress};
