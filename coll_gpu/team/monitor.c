#include "coll_gpu/team/monitor.h"

#include "coll_gpu/plan/channel.h"

#define ROUND_NS 100000000
#define SECOND_NS 1000000000

static bool sleep_until_stopped(coll_gpu_monitor_t *monitor)
{
    int64_t until = coll_gpu_nanoseconds() + ROUND_NS;

    return sem_clockwait(&monitor->stop, CLOCK_MONOTONIC,
                         &(struct timespec){until / SECOND_NS, until % SECOND_NS}) == 0;
}

static void *watch(void *argument)
{
    coll_gpu_monitor_t *monitor = argument;
    const coll_gpu_abort_flag_t *flag = &monitor->flag;

    pthread_setname_np(pthread_self(), "coll_gpu_watch");
    while (!sleep_until_stopped(monitor)) {
        for (int i = 0; i < flag->members && coll_gpu_abort_error(flag) == 0; i++) {
            if (coll_gpu_abort_has_died(flag, i)) {
                flag->words->member[flag->member].fault = (unsigned)i << 8 | COLL_GPU_PEER_HAS_DIED;
                coll_gpu_abort_raise(flag, monitor->error);
            }
        }
    }
    return NULL;
}

bool coll_gpu_monitor_start(coll_gpu_monitor_t *monitor, coll_gpu_abort_flag_t flag, int error)
{
    monitor->flag = flag;
    monitor->error = error;
    sem_init(&monitor->stop, 0, 0);
    monitor->runs = coll_gpu_start_thread(&monitor->thread, watch, monitor);
    return monitor->runs;
}

void coll_gpu_monitor_stop(coll_gpu_monitor_t *monitor)
{
    if (monitor->runs) {
        sem_post(&monitor->stop);
        pthread_join(monitor->thread, NULL);
        monitor->runs = false;
    }
}
