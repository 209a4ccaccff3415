/*
 * The engine's record of a communicator, and the ways in which a rank learns that a call on it has
 * gone wrong elsewhere. Callers hold the engine's lock.
 */
#ifndef COLL_GPU_GROUP_H
#define COLL_GPU_GROUP_H

#include "coll_gpu/meeting/setup.h"
#include "coll_gpu/memory/bank.h"
#include "coll_gpu/network/network.h"
#include "coll_gpu/operation/handles.h"
#include "coll_gpu/report/report.h"

/* The bindings drop calls that never meet on some ranks only, so those all have this number. */
#define COLL_GPU_UNNUMBERED 0

/* A call that is under way, with an operation or without one. */
typedef struct coll_gpu_ticket {
    const coll_gpu_call_t *call;
    uint64_t number;  /* the same on all ranks */
    int64_t waited;   /* nanoseconds, as the patrol has counted them */
    int64_t stranded; /* the same, since its group stopped */
    coll_gpu_times_t times;
} coll_gpu_ticket_t;

/* A word from a rank that has failed to give its data to a call on the host. */
typedef struct coll_gpu_alarm {
    struct coll_gpu_alarm *next;
    uint64_t number;
    int rank;
} coll_gpu_alarm_t;

struct coll_gpu_group {
    TAILQ_ENTRY(coll_gpu_group) link; /* among those that are in a host call */
    LIST_ENTRY(coll_gpu_group) among_all;
    coll_gpu_comm_t *comm;
    coll_gpu_members_t members;
    coll_gpu_settings_t settings;
    coll_gpu_meeting_t meeting;
    coll_gpu_setup_t setup;
    /*
     * The nonblocking calls and persistent inits that may still go to the stock component. That
     * matches them by the order in which it gets them, so only the first here may go.
     */
    TAILQ_HEAD(, coll_gpu_operation) in_line;
    bool in_stock; /* a blocking stock call is under way, and may call collectives of its own */
    /* The call that awaits a message from a root. All have one tag, so only one may at a time. */
    const coll_gpu_operation_t *asker;
    bool ipc_failed;                /* in an earlier call, so the later ones use the host banks */
    coll_gpu_network_t *network[2]; /* for blocking and nonblocking calls, once one needs it */

    uint64_t calls[2];           /* that have drawn a number: blocking ones, and the others */
    coll_gpu_ticket_t host_call; /* a blocking one that has no operation */
    coll_gpu_alarm_t *alarms;
    int stopped; /* the error with which its calls stop, and all later ones fail; or 0 */
    int64_t patrolled_at;
};

static inline uint64_t coll_gpu_draw_number(coll_gpu_group_t *group, const coll_gpu_call_t *call)
{
    bool blocking = call->form == COLL_GPU_BLOCKING;

    return coll_gpu_call_meets(call) ? ++group->calls[blocking] * 2 + blocking
                                     : COLL_GPU_UNNUMBERED;
}

/* The error with which this rank or another of its node has stopped the group, or 0. */
static inline int coll_gpu_group_error(coll_gpu_group_t *group)
{
    if (group->stopped == MPI_SUCCESS) {
        group->stopped = coll_gpu_door_error(&group->meeting.segment.door);
    }
    return group->stopped;
}

/* stop.c */
void coll_gpu_group_stop(coll_gpu_group_t *group, int error);
/* For a rank that cannot even take part in a call. If it cannot tell its peers, the job ends. */
int coll_gpu_group_desert(coll_gpu_group_t *group, int error);

/* alarm.c */
void coll_gpu_listen_for_alarms(coll_gpu_group_t *group);
/* For a call whose part on the host has ended. Returns its error, if an alarm voids it. */
int coll_gpu_heed_alarms(coll_gpu_group_t *group, const coll_gpu_ticket_t *ticket);

/* patrol.c. `op` is NULL for the group's host call. */
#define COLL_GPU_PATROL_NS 10000000
void coll_gpu_patrol(coll_gpu_group_t *group, coll_gpu_operation_t *op, int64_t now,
                     int64_t elapsed);

#endif
