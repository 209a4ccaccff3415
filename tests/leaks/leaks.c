/* Runs the tests that the command line names, and then checks that MPI_Finalize leaves nothing. */
#include "leaks.h"
#include "tests/mpi/menu.h"

#include <dlfcn.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/shm.h>
#include <unistd.h>

static const named_test_t tests[] = {
    {"freed", test_freed},
    {"many-allocations", test_many_allocations},
    {"freed-under-request", test_freed_under_request},
    {"freed-under-init", test_freed_under_init},
    {"allowance", test_allowance},
    {"resets", test_resets},
    {"empty-after-reset", test_empty_after_reset},
    {"recalled", test_recalled},
    {"budget", test_budget},
    {"no-cache", test_no_cache},
    {"own-mapping", test_own_mapping},
    {"refill", test_refill},
    {"shared-budget", test_shared_budget},
    {"kept-within-budget", test_kept_within_budget},
    {"working-set", test_working_set},
    {"overlapping-spans", test_overlapping_spans},
    {"spans-after-reset", test_spans_after_reset},
    {"own-gpus", test_own_gpus},
    {"arenas", test_arenas},
    {"pieces", test_pieces},
    {"unmapped", test_unmapped},
    {"absent-owner", test_absent_owner},
    {"no-socket", test_no_socket},
    {"no-socket-once", test_no_socket_once},
    {"any-namespace", test_any_namespace},
    {"cycles", test_cycles},
    {"live-communicators", test_live_communicators},
    {"segments", test_segments},
    {"tables", test_tables},
    {"sparse-staging", test_sparse_staging},
    {"bounded-staging", test_bounded_staging},
    {"running-out", test_running_out},
    {"no-bank-for-sums", test_no_bank_for_sums},
    {"no-host-bank", test_no_host_bank},
    {"no-persistent-segment", test_no_persistent_segment},
    {"full-device", test_full_device},
    {NULL, NULL},
};

static const char usage[] =
    "usage: mpirun -n RANKS --mca coll gpu leaks [--alone] [--hook] TEST...\n"
    "       leaks --count-segments ID...\n"
    "  --alone  nothing else uses the GPU, so its free memory is checked too\n"
    "  --hook   announce each cuMemFree and cuMemUnmap to libucm, as UCX's own hook would\n";

static int count_reapers(void)
{
    glob_t threads;
    int reapers = 0;
    CHECK(glob("/proc/self/task/*/comm", 0, NULL, &threads) == 0);
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        char name[32];
        FILE *file = fopen(threads.gl_pathv[i], "r");
        if (file) {
            reapers += fgets(name, sizeof name, file) && strcmp(name, "coll_gpu_reaper\n") == 0;
            fclose(file);
        }
    }
    globfree(&threads);
    return reapers;
}

static void (*dispatch_event)(int type, void *event);

/* What UCX's hook on cuMemFree does, for a UCX without CUDA support. */
static void announce_free(void *address, size_t bytes)
{
    enum {
        UCM_EVENT_MEM_TYPE_FREE = 1 << 21
    };
    void *event[8] = {address, (void *)bytes};
    dispatch_event(UCM_EVENT_MEM_TYPE_FREE, event);
}

static void stand_in_for_hook(void)
{
#if !__has_include(<ucm/api/ucm.h>)
    exit(77); /* and the component does not listen */
#endif
    void *library = dlopen("libucm.so.0", RTLD_LAZY);
    if (!library || !dlopen("libucs.so.0", RTLD_LAZY)) { /* which reads libucm's configuration */
        exit(77);
    }
    dispatch_event = (void (*)(int, void *))dlsym(library, "ucm_event_dispatch");
    CHECK(dispatch_event != NULL);
    spy.before_free = announce_free;
}

static int count_segments(char **ids)
{
    int count = 0;
    for (; *ids; ids++) {
        count += shmctl((int)strtol(*ids, NULL, 10), IPC_STAT, &(struct shmid_ds){0}) == 0;
    }
    printf("%d\n", count);
    return 0;
}

static bool take_option(char ***arguments, const char *option)
{
    const bool given = **arguments && strcmp(**arguments, option) == 0;
    *arguments += given;
    return given;
}

int main(int argc, char **argv)
{
    char **names = argv + (argc > 0);
    if (take_option(&names, "--count-segments")) {
        return count_segments(names);
    }
    gpu_is_ours = take_option(&names, "--alone");
    if (take_option(&names, "--hook")) {
        stand_in_for_hook();
    }
    menu_require(tests, names, usage);

    check_init(MPI_THREAD_SINGLE);
    gpu_open(0);
    paths_open();
    CHECK(world_total(1) >= 2);
    CHECK(count_reapers() == 0);
    for (char **name = names; *name; name++) {
        menu_run(tests, *name);
        CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
    }
    check_case("shutdown");
    CHECK(count_reapers() == 1);
    paths_close();
    const int ranks = world_size();
    CHECK_MPI(MPI_Finalize());
    CHECK(spy.mappings == 0 && spy.device_bytes == 0);
    CHECK(spy.pinned_regions == 0 && spy.managed_bytes == 0);
    /* Its liveness segment and the directories last as long as the process does. */
    CHECK(spy.segments <= 1 + ranks);
    while (count_reapers() > 0) { /* /proc lists a thread for a moment after it is joined */
        usleep(1000);
    }
    gpu_close();
    return 0;
}
