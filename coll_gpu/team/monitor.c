#include "coll_gpu/team/monitor.h"

#include "coll_gpu/plan/channel.h"

#include <stdio.h>

#define ROUND_NS 100000000
#define SECOND_NS 1000000000

static bool sleep_until_stopped(coll_gpu_monitor_t *monitor)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);

    long until = now.tv_nsec + ROUND_NS;
    return sem_timedwait(&monitor->stop, &(struct timespec){now.tv_sec + until / SECOND_NS,
                                                            until % SECOND_NS}) == 0;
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
                coll_gpu_abort_raise(flag, coll_gpu_services.peer_died);
            }
        }
    }
    return NULL;
}

static bool tell_kernels(coll_gpu_segment_t *segment, const coll_gpu_context_t *context,
                         uint64_t address, uint64_t timeout_ns)
{
    const coll_gpu_abort_words_t *words = segment->abort.words;
    uint64_t base = coll_gpu_heap_pin(&segment->block, context);
    uint64_t shift = base - (uintptr_t)segment->block.data;
    coll_gpu_watch_t told = {.timeout_ns = timeout_ns,
                             .abort = shift + (uintptr_t)&words->error,
                             .fault =
                                 shift + (uintptr_t)&words->member[segment->abort.member].fault,
                             .liveness = shift + (uintptr_t)&words->member[0].liveness,
                             .stride = sizeof words->member[0],
                             .mismatch_error = MPI_ERR_ARG,
                             .other_error = MPI_ERR_OTHER};

    return base != 0 &&
           coll_gpu_context_copy(context, address, (uintptr_t)&told, sizeof told) == COLL_GPU_DONE;
}

bool coll_gpu_monitor_start(coll_gpu_monitor_t *monitor, coll_gpu_segment_t *segment,
                            const coll_gpu_context_t *context, uint64_t watch_address,
                            uint64_t timeout_ns)
{
    monitor->flag = segment->abort;
    sem_init(&monitor->stop, 0, 0);
    monitor->runs = tell_kernels(segment, context, watch_address, timeout_ns) &&
                    coll_gpu_start_thread(&monitor->thread, watch, monitor);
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

void coll_gpu_monitor_explain(coll_gpu_monitor_t *monitor, coll_gpu_comm_t *comm)
{
    static const char *const causes[] = {
        [COLL_GPU_PEER_DIFFERS] = "had made another call, or passed another root, op, type or size",
        [COLL_GPU_PEER_HAS_LEFT] = "had freed the communicator without making the call",
        [COLL_GPU_PEER_IS_OVERDUE] = "had not come in time (coll_gpu_timeout)",
        [COLL_GPU_PEER_HAS_DIED] = "had died"};
    const coll_gpu_abort_flag_t *flag = &monitor->flag;
    char message[300] = "the communicator has failed, and its queued calls are void.";

    if (monitor->explained || coll_gpu_abort_error(flag) == MPI_SUCCESS) {
        return;
    }
    for (int rank = 0; rank < flag->members; rank++) {
        unsigned fault = flag->words->member[rank].fault;

        if (fault != COLL_GPU_NO_FAULT) {
            sprintf(message + strlen(message), " Rank %d found that rank %u %s.", rank, fault >> 8,
                    causes[fault & UINT8_MAX]);
            break;
        }
    }
    monitor->explained = true;
    coll_gpu_services.log_error(comm, message);
}
