/* A node has 4,096 System V segments by default, for all of its users. */
#include "teams.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    HOST_COMMUNICATORS = 2000,
    DEVICE_USERS = 100,
    /* Each rank's directory, heap, export table and liveness. Which of them are attached varies. */
    MOST_FOR_DEVICE = 4 * RANKS
};

/* Those that this process has attached, whoever made them. */
static int count_segments(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    char *line = NULL;
    size_t size = 0;
    int count = 0;
    CHECK(maps != NULL);
    while (getline(&line, &size, maps) > 0) {
        count += strstr(line, " /SYSV") != NULL;
    }
    free(line);
    fclose(maps);
    return count;
}

static void expect_at_most(int most)
{
    const int count = count_segments();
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
    hold_communicators(HOST_COMMUNICATORS, MEMORY_PAGEABLE, count_segments());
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
