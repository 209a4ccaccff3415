#include "coll_gpu/memory/keeper.h"

#include "coll_gpu/memory/catalog.h"
#include "coll_gpu/util.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#define ROUND_NANOSECONDS 100000000
#define HANDOVER_NANOSECONDS 10000000

/* Of the keeper's turn to close a mapping. */
enum {
    NOT_WANTED,
    WANTED,
    GIVEN
};

/* Its atomics are sequentially consistent, so a thread that is rung sees `stopping`. */
static struct {
    pthread_t thread;
    _Atomic pid_t process; /* that has the thread, which a forked child does not; or 0 */
    atomic_bool stopping;
    atomic_uint calls; /* in flight */
    atomic_int turn;
    bool stops_at_exit;
    void (*sweep)(void);
} keeper;

static void *keep(void *unused)
{
    int64_t next_audit = coll_gpu_nanoseconds() + ROUND_NANOSECONDS;

    pthread_setname_np(pthread_self(), "coll_gpu_keeper");
    /* In the default mode, closing a mapping could spoil another thread's capture of a graph. */
    coll_gpu_cuda.cuThreadExchangeStreamCaptureMode(
        &(CUstreamCaptureMode){CU_STREAM_CAPTURE_MODE_RELAXED});

    for (uint32_t rings = coll_gpu_catalog_rings(); !keeper.stopping;
         rings = coll_gpu_catalog_rings()) {
        if (coll_gpu_nanoseconds() >= next_audit) {
            coll_gpu_catalog_audit();
            next_audit = coll_gpu_nanoseconds() + ROUND_NANOSECONDS;
        }
        keeper.sweep();
        atomic_compare_exchange_strong(&keeper.turn, &(int){GIVEN}, NOT_WANTED);
        coll_gpu_catalog_answer_and_sleep(rings, next_audit);
    }
    return unused;
}

/* It asks and then looks at the calls; a call ends and then looks at the turn. One sees the other.
 */
bool coll_gpu_keeper_may_close(void)
{
    if (atomic_exchange(&keeper.turn, WANTED) != GIVEN && keeper.calls > 0) {
        return false;
    }
    keeper.turn = NOT_WANTED;
    return true;
}

void coll_gpu_keeper_call_begins(void)
{
    keeper.calls++;
}

void coll_gpu_keeper_call_ends(void)
{
    if (--keeper.calls > 0 || keeper.turn != WANTED || keeper.process == 0 ||
        !atomic_compare_exchange_strong(&keeper.turn, &(int){WANTED}, GIVEN)) {
        return;
    }
    int64_t until = coll_gpu_nanoseconds() + HANDOVER_NANOSECONDS;
    coll_gpu_catalog_ring();
    while (keeper.turn == GIVEN && coll_gpu_nanoseconds() < until) {
        sched_yield();
    }
    atomic_compare_exchange_strong(&keeper.turn, &(int){GIVEN}, WANTED);
}

/* Returns whether there is a thread to join. */
static bool dismiss(void)
{
    if (atomic_exchange(&keeper.process, 0) != getpid()) {
        return false;
    }
    keeper.stopping = true;
    coll_gpu_catalog_ring();
    return true;
}

/*
 * The thread must be out of the driver before that is torn down. This runs first, since it is
 * registered later. A close may be waiting for a kernel that never ends, and an exit must not.
 */
static void stop_at_exit(void)
{
    if (dismiss() &&
        pthread_timedjoin_np(keeper.thread, NULL, &(struct timespec){time(NULL) + 2, 0}) != 0) {
        keeper.process = getpid(); /* for MPI_Finalize in a later handler */
    }
}

bool coll_gpu_keeper_start(void (*sweep)(void))
{
    sigset_t all;
    sigset_t callers;

    keeper.stops_at_exit = keeper.stops_at_exit || atexit(stop_at_exit) == 0;
    keeper.stopping = false;
    keeper.sweep = sweep;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &callers);
    bool started = keeper.stops_at_exit && pthread_create(&keeper.thread, NULL, keep, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
    keeper.process = started ? getpid() : 0;
    return started;
}

void coll_gpu_keeper_stop(void)
{
    if (dismiss()) {
        pthread_join(keeper.thread, NULL);
    }
}
