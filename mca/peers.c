/*
 * Whether the other ranks of the job run the component too, at the same priority. A rank whose
 * collectives go elsewhere takes part in no check of the engine's, so this uses Open MPI's modex.
 *
 * A rank on which the component is off asks nothing, as if it were not loaded. Each of the others
 * looks at the next rank only: if any two ranks differ, one of them meets a difference.
 */
#include "mca/coll_gpu.h"

#include <ompi/proc/proc.h>
#include <ompi/runtime/mpiruntime.h>
#include <ompi/runtime/params.h>

#include <stdatomic.h>

#define KEY "coll.gpu.priority"

static atomic_bool due; /* once in each life; it orders nothing */
static atomic_bool differs;

void mca_coll_gpu_publish_priority(void)
{
    bool sent = mca_coll_gpu_modex_send(KEY, mca_coll_gpu_priority);

    /* With no barrier in MPI_Init, a rank that is late looks like one without the component. */
    due = sent && mca_coll_gpu_priority >= 0 && mca_coll_gpu_check_priority &&
          !ompi_async_mpi_init && ompi_proc_world_size() > 1;
}

/* Names the difference, if there is one. */
static bool next_rank_differs(void)
{
    opal_process_name_t next = OPAL_PROC_MY_NAME;
    unsigned rank = next.vpid;
    char theirs[48] = "not loaded, or does not answer";
    int priority;

    next.vpid = (rank + 1) % (unsigned)ompi_proc_world_size();
    if (mca_coll_gpu_modex_recv(KEY, next, &priority)) {
        if (priority == mca_coll_gpu_priority) {
            return false;
        }
        snprintf(theirs, sizeof theirs, "at %d", priority);
    }
    opal_output(0,
                "coll/gpu: coll_gpu_priority is %d on rank %u, but on rank %u the component is %s, "
                "so collectives could hang. Give all ranks the same installation and parameters. "
                "coll-gpu-info, run in the program's place, shows what differs. "
                "coll_gpu_check_priority=0 turns this check off.",
                mca_coll_gpu_priority, rank, next.vpid, theirs);
    return true;
}

void mca_coll_gpu_compare_priority(bool has_world)
{
    /*
     * The next rank must have committed, and must not have left, or the look-up could last for
     * ever. That holds after the modex's fence, and under an asynchronous modex only in MPI_Init.
     */
    if ((has_world || !opal_pmix_base_async_modex) && atomic_exchange(&due, false)) {
        differs = next_rank_differs();
    }

    /* PMIx 4.2 can crash or hang the launcher if ranks are lost in a fence, such as MPI_Init's. */
    bool fence_follows = !has_world && ompi_mpi_state == OMPI_MPI_STATE_INIT_STARTED;
    if (differs && !fence_follows) {
        exit(EXIT_FAILURE); /* an abort from several nodes at once can hang 5.0's launcher */
    }
}
