/* Linked into the component, around each step that a request takes. */
#include "scheduler.h"

#include "coll_gpu/engine/run.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*): the linker's names */
__typeof__(coll_gpu_run_step) __real_coll_gpu_run_step, __wrap_coll_gpu_run_step;

bool __wrap_coll_gpu_run_step(coll_gpu_request_t *request)
{
    static int waits; /* in a row; the count of steps must not grow with the time that one waits */
    static coll_gpu_run_phase_t previous;
    bool begins_to_verify = request->phase == COLL_GPU_VERIFY && previous != COLL_GPU_VERIFY;

    previous = request->phase;
    if (waits < 2 && scheduler_at_step(begins_to_verify)) {
        coll_gpu_team_abort(request->task.team, MPI_ERR_OTHER);
    }
    bool advanced = __real_coll_gpu_run_step(request);
    waits = advanced || request->phase == COLL_GPU_IDLE ? 0 : waits + (waits < 2);
    return advanced;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*) */
