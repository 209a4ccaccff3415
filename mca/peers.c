/*
 * Whether the other ranks of the job run the component too, at the same priority. A rank whose
 * collectives go elsewhere takes part in no check of the engine's, so this uses Open MPI's modex.
 *
 * A rank on which the component is off asks nothing, as if it were not loaded. Each of the others
 * looks at the next rank only: if any two ranks differ, one of them meets a difference.
 */
#include "mca/coll_gpu.h"

#include <ompi/proc/proc.h>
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

/*
 * The next rank must have committed, and must not have left, or the look-up could last for ever.
 * That holds between the fences of the start, and under an asynchronous modex only in MPI_Init.
 */
void mca_coll_gpu_compare_priority(bool has_world)
{
    if ((opal_pmix_base_async_modex && !has_world) || !atomic_exchange(&due, false)) {
        return;
    }

    opal_process_name_t next = OPAL_PROC_MY_NAME;
    unsigned rank = next.vpid;
    char theirs[48] = "not loaded, or does not answer";
    int priority;

    next.vpid = (rank + 1) % (unsigned)ompi_proc_world_size();
    if (mca_coll_gpu_modex_recv(KEY, next, &priority)) {
        if (priority == mca_coll_gpu_priority) {
            return;
        }
        snprintf(theirs, sizeof theirs, "at %d", priority);
    }
    opal_output(0,
                "coll/gpu: coll_gpu_priority is %d on rank %u, but on rank %u the component is %s, "
                "so collectives could hang. Give all ranks the same installation and parameters. "
                "coll-gpu-info, run in the program's place, shows what differs. "
                "coll_gpu_check_priority=0 turns this check off.",
                mca_coll_gpu_priority, rank, next.vpid, theirs);
    differs = true;
}

/*
 * This waits until the fences of the start are over: PMIx 4.2 can crash or hang the launcher when
 * ranks are lost in a fence. It exits, as an abort from several nodes at once can hang 5.0's.
 */
void mca_coll_gpu_exit_if_priority_differs(void)
{
    if (differs) {
        exit(EXIT_FAILURE);
    }
}
