#include "coll_gpu/memory/reaper.h"

#include "coll_gpu/memory/probe.h"
#include "coll_gpu/memory/socket.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <unistd.h>

#define ROUND_NANOSECONDS 100000000
#define HANDOVER_NANOSECONDS 10000000

/* Of the reaper's turn to close a mapping. */
enum {
    NOT_WANTED,
    WANTED,
    GIVEN
};

/* Its atomics are sequentially consistent, so a thread that is woken sees `stopping`. */
static struct {
    pthread_t thread;
    _Atomic pid_t process; /* that has the thread, which a forked child does not; or 0 */
    atomic_bool stopping;
    atomic_uint calls; /* in flight */
    atomic_int turn;
    bool stops_at_exit;
    atomic_bool stopped_at_exit; /* set after the thread is joined */
    bool (*sweep)(void);
} reaper;

static void *reap(void *unused)
{
    int64_t next_audit = coll_gpu_nanoseconds() + ROUND_NANOSECONDS;

    pthread_setname_np(pthread_self(), "coll_gpu_reaper");
    coll_gpu_thread_spare_captures();
    for (uint32_t wakeups = 0; !reaper.stopping;) {
        coll_gpu_socket_serve();
        coll_gpu_probe_serve();
        if (coll_gpu_nanoseconds() >= next_audit) {
            coll_gpu_exports_audit(0, UINT64_MAX);
            next_audit = coll_gpu_nanoseconds() + ROUND_NANOSECONDS;
        }
        bool answers = reaper.sweep();
        atomic_compare_exchange_strong(&reaper.turn, &(int){GIVEN}, NOT_WANTED);
        if (answers) {
            coll_gpu_exports_answer(wakeups);
        }
        wakeups = coll_gpu_exports_sleep(wakeups, next_audit);
    }
    return unused;
}

/* It asks and then reads `calls`; a call ends and then reads `turn`. So one sees the other. */
bool coll_gpu_reaper_may_close(void)
{
    if (atomic_exchange(&reaper.turn, WANTED) != GIVEN && reaper.calls > 0) {
        return false;
    }
    reaper.turn = NOT_WANTED;
    return true;
}

void coll_gpu_reaper_call_begins(void)
{
    reaper.calls++;
}

void coll_gpu_reaper_call_ends(void)
{
    if (--reaper.calls > 0 || reaper.turn != WANTED || reaper.process == 0 ||
        !atomic_compare_exchange_strong(&reaper.turn, &(int){WANTED}, GIVEN)) {
        return;
    }
    int64_t until = coll_gpu_nanoseconds() + HANDOVER_NANOSECONDS;
    coll_gpu_exports_wake();
    while (reaper.turn == GIVEN && coll_gpu_nanoseconds() < until) {
        sched_yield();
    }
    atomic_compare_exchange_strong(&reaper.turn, &(int){GIVEN}, WANTED);
}

/* Returns whether there is a thread to join. */
static bool dismiss(void)
{
    if (atomic_exchange(&reaper.process, 0) != getpid()) {
        return false;
    }
    reaper.stopping = true;
    coll_gpu_exports_wake();
    return true;
}

/*
 * The thread must be out of the driver before that is torn down. This runs first, since it is
 * registered later. A close may be waiting for a kernel that never ends, and an exit must not.
 */
static void stop_at_exit(void)
{
    if (!dismiss()) {
        return;
    }
    if (pthread_timedjoin_np(reaper.thread, NULL, &(struct timespec){time(NULL) + 2, 0}) == 0) {
        reaper.stopped_at_exit = true;
    } else {
        reaper.process = getpid(); /* for MPI_Finalize in a later handler */
    }
}

bool coll_gpu_reaper_start(bool (*sweep)(void))
{

    reaper.stops_at_exit = reaper.stops_at_exit || atexit(stop_at_exit) == 0;
    reaper.stopping = false;
    reaper.sweep = sweep;

    bool started = reaper.stops_at_exit && coll_gpu_start_thread(&reaper.thread, reap, NULL);
    reaper.process = started ? getpid() : 0;
    return started;
}

/* A handler that is registered during the exit runs as soon as the present one returns. */
bool coll_gpu_reaper_resume(void)
{
    if (reaper.stopped_at_exit) {
        reaper.stopped_at_exit = reaper.stops_at_exit = false;
        coll_gpu_reaper_start(reaper.sweep);
    }
    return reaper.process != 0;
}

void coll_gpu_reaper_stop(void)
{
    if (dismiss()) {
        pthread_join(reaper.thread, NULL);
    }
}
