/* A node has 4,096 System V segments by default, for all of its users. */
#include "teams.h"
#include "tests/mpi/segments.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/shm.h>
#include <unistd.h>

enum {
    HOST_COMMUNICATORS = 2000,
    DEVICE_USERS = 100,
    CHILDS_SEGMENTS = 3, /* its directory, its heap and its host bank */
    /* Each rank's directory, heap, export table and liveness. Which of them are attached varies. */
    MOST_FOR_DEVICE = 4 * RANKS
};

static void expect_at_most(int most)
{
    const int count = segments_count(ANY_MAKER);
    if (count == 0 || count > most) {
        FAIL("the process has %d segments, not 1 to %d", count, most);
    }
}

static void hold_communicators(int count, memory_t memory, int most)
{
    MPI_Comm *comms = checked_calloc(count, sizeof(MPI_Comm));
    for (int i = 0; i < count; i++) {
        comms[i] = duplicate_world();
        run_short(ALLREDUCE, i % 2 ? NONBLOCKING : BLOCKING, memory, comms[i]);
    }
    expect_at_most(most);
    for (int i = 0; i < count; i++) {
        CHECK_MPI(MPI_Comm_free(&comms[i]));
    }
    free(comms);
}

void test_host_segments(void)
{
    hold_communicators(HOST_COMMUNICATORS, MEMORY_PAGEABLE, segments_count(ANY_MAKER));
}

void test_device_segments(void)
{
    hold_communicators(DEVICE_USERS, MEMORY_DEVICE, MOST_FOR_DEVICE);
}

void test_persistent_segments(void)
{
    const scenario_t scenario = scenario_plain(ALLREDUCE, PERSISTENT, 5, MEMORY_DEVICE);
    trial_t *trials[DEVICE_USERS];

    for (int i = 0; i < DEVICE_USERS; i++) {
        trials[i] = trial_create(&scenario, MPI_COMM_WORLD, world_rank());
        trial_load(trials[i]);
        trial_complete(trials[i], PATH_SET(PATH_ZERO_COPY));
    }
    expect_at_most(MOST_FOR_DEVICE);
    for (int i = 0; i < DEVICE_USERS; i++) {
        trial_destroy(trials[i]);
    }
}

/* The child comes first, so the control segment is cut from its heap. Returns its process id. */
static pid_t sum_with(MPI_Comm inter, bool is_child)
{
    const scenario_t scenario = scenario_among(2, ALLREDUCE, BLOCKING, 5, MEMORY_POOL);
    int child = (int)getpid();
    MPI_Comm both;

    CHECK_MPI(MPI_Intercomm_merge(inter, !is_child, &both));
    CHECK_MPI(MPI_Bcast(&child, 1, MPI_INT, 0, both));
    /* Only the executor attaches a host bank, and a rank becomes that by coming late. */
    for (int attached = 0; attached != CHILDS_SEGMENTS;) {
        usleep(is_child ? 0 : 10000);
        CHECK(trial_run(&scenario, both, !is_child) == PATH_BANKED);
        attached = segments_count(child);
        CHECK_MPI(MPI_Bcast(&attached, 1, MPI_INT, 1, both));
    }
    CHECK_MPI(MPI_Comm_free(&both));
    CHECK_MPI(MPI_Comm_disconnect(&inter));
    return child;
}

void run_child(MPI_Comm parent)
{
    check_case("the child");
    sum_with(parent, true);
}

/*
 * The segments of a child that has ended go when the next one's come. Both are spawned at the
 * start, since a child that Open MPI 4.1 spawns after another has ended may hang in PMIx_Init.
 */
void test_ended_children(void)
{
    MPI_Comm children[2];

    if (world_rank() != 0) {
        return;
    }
    for (int i = 0; i < LENGTH(children); i++) {
        CHECK_MPI(MPI_Comm_spawn(program, (char *[]){"ended-children", NULL}, 1, MPI_INFO_NULL, 0,
                                 MPI_COMM_SELF, &children[i], MPI_ERRCODES_IGNORE));
    }
    const pid_t first = sum_with(children[0], false);
    while (kill(first, 0) == 0) {
        usleep(1000);
    }
    sum_with(children[1], false);
    const int left = segments_count(first);
    if (left != 0) {
        FAIL("the process still has %d segments of a child that has ended", left);
    }
}
