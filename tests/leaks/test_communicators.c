/* What communicators cost, and that it all comes back. */
#include "leaks.h"

#include <glob.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

typedef struct holdings {
    long heap_bytes;
    long descriptors;
    long device_bytes;
    long mappings;
    long pinned_regions;
    long segments;
    long shared_bytes;
    size_t free_on_device;
} holdings_t;

/* Of the segments that this process has made, each up to the last page that anyone has touched. */
static long shared_bytes_used(void)
{
    const size_t page = getpagesize();
    size_t used = 0;

    CHECK(spy.created <= SPY_SEGMENT_IDS);
    for (int i = 0; i < spy.created; i++) {
        struct shmid_ds status;
        CHECK(shmctl(spy.created_id[i], IPC_STAT, &status) == 0);
        size_t pages = (status.shm_segsz + page - 1) / page;
        unsigned char *touched = checked_calloc(pages, 1);
        void *base = shmat(spy.created_id[i], NULL, SHM_RDONLY);

        CHECK(mincore(base, status.shm_segsz, touched) == 0 && shmdt(base) == 0);
        while (pages > 0 && !(touched[pages - 1] & 1)) {
            pages--;
        }
        used += pages * page;
        free(touched);
    }
    return (long)used;
}

static holdings_t take_stock(void)
{
    glob_t files;
    CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
    CHECK(glob("/proc/self/fd/*", 0, NULL, &files) == 0);
    const long descriptors = (long)files.gl_pathc;
    globfree(&files);

    const struct mallinfo2 heap = mallinfo2();
    const holdings_t holdings = {(long)(heap.uordblks + heap.hblkhd),
                                 descriptors,
                                 spy.device_bytes,
                                 spy.mappings,
                                 spy.pinned_regions,
                                 spy.segments,
                                 shared_bytes_used(),
                                 free_device_bytes()};
    CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
    return holdings;
}

/* A rank that first executes late in a test maps its peers, and their export tables, only then. */
static void expect_flat_device(const holdings_t *before, const holdings_t *now)
{
    CHECK(now->device_bytes == before->device_bytes);
    CHECK(now->mappings < world_size());
    CHECK(now->descriptors < before->descriptors + 4L * world_size());
    CHECK(!gpu_is_ours || now->free_on_device + 16 * MIB >= before->free_on_device);
}

/*
 * A control segment stays pinned for the next communicator. A rank pins each when it needs to,
 * and its mailbox when it first launches a kernel early.
 */
static void expect_flat(const holdings_t *before, long heap_slack, long control_segments)
{
    const holdings_t now = take_stock();
    say("the heap grew by %ld bytes, and descriptors by %ld", now.heap_bytes - before->heap_bytes,
        now.descriptors - before->descriptors);
    expect_flat_device(before, &now);
    CHECK(now.heap_bytes <= before->heap_bytes + heap_slack);
    CHECK(now.pinned_regions <= before->pinned_regions + control_segments + 1);
    /* In each of the heap's two arenas, the last block's end is first touched when it is wiped. */
    say("shared memory grew by %ld bytes", now.shared_bytes - before->shared_bytes);
    CHECK(now.shared_bytes < before->shared_bytes + 2 * world_most(spy.last_pinned_bytes));
    CHECK(now.segments < before->segments + world_size());
}

/* Each has the ranks in another order than the last. */
static MPI_Comm split(int turn)
{
    MPI_Comm comm;
    check_case("communicator %d", turn);
    CHECK_MPI(MPI_Comm_split(MPI_COMM_WORLD, 0, (world_rank() + turn) % world_size(), &comm));
    return comm;
}

static void use(MPI_Comm comm, CUdeviceptr buffer)
{
    sum(buffer, 64, comm, PATH_SET(PATH_ZERO_COPY));
}

static void cycle(CUdeviceptr buffer, int times)
{
    for (int i = 0; i < times; i++) {
        MPI_Comm comm = split(i);
        use(comm, buffer);
        CHECK_MPI(MPI_Comm_free(&comm));
    }
}

/* The slack is less than the smallest block of the heap for each cycle. */
void test_cycles(void)
{
    enum {
        CYCLES = 10000
    };
    const CUdeviceptr buffer = allocate(OVER_ALLOWANCE);
    cycle(buffer, 200);
    const holdings_t before = take_stock();
    cycle(buffer, CYCLES);
    expect_flat(&before, 24L * CYCLES, world_size());
    CHECK_CUDA(cuMemFree(buffer));
    await_mappings(0);
}

/* A rank's part of a communicator is its share of the segment, and what use adds to its heap. */
static void live_together(CUdeviceptr buffer, int count)
{
    MPI_Comm *comms = checked_calloc(count, sizeof(MPI_Comm));
    const holdings_t before = take_stock();

    for (int i = 0; i < count; i++) {
        comms[i] = split(i);
    }
    const holdings_t unused = take_stock();
    for (int i = 0; i < count; i++) {
        check_case("using communicator %d", i);
        use(comms[i], buffer);
    }
    const holdings_t live = take_stock();
    expect_flat_device(&before, &live);
    const long shared = world_most(spy.last_pinned_bytes) / world_size();
    const long heap = world_total(live.heap_bytes - unused.heap_bytes) / count / world_size();
    say("at %d ranks a communicator takes %ld bytes of shared memory and %ld of the heap a rank",
        world_size(), shared, heap);
    const long directory = 2L * MIB + count * 320L; /* its hash table, and the listings */
    CHECK(world_total(live.shared_bytes - before.shared_bytes) <=
          ((count + 1L) * shared + directory) * world_size());
    CHECK(shared + heap <= 64 * (long)KIB);

    for (int i = 0; i < count; i++) {
        check_case("freeing communicator %d", i);
        use(comms[i], buffer);
        CHECK_MPI(MPI_Comm_free(&comms[i]));
    }
    free(comms);
}

/* A second generation takes nothing more. */
void test_live_communicators(void)
{
    const int count = world_size() <= 4 ? 1000 : 20;
    const CUdeviceptr buffer = allocate(OVER_ALLOWANCE);
    cycle(buffer, 20);
    const holdings_t at_first = take_stock();
    live_together(buffer, count);
    holdings_t before = take_stock();
    live_together(buffer, count);

    /* Open MPI and the driver keep tables that have grown. */
    before.heap_bytes = at_first.heap_bytes;
    before.pinned_regions = at_first.pinned_regions;
    expect_flat(&before, (long)(2 * MIB), count);
    CHECK_CUDA(cuMemFree(buffer));
    await_mappings(0);
}

/* Makes a segment of each kind on one node, prints their ids, and is killed. */
void test_segments(void)
{
    const scenario_t persistent = scenario_plain(ALLREDUCE, PERSISTENT, 100, MEMORY_DEVICE);
    const scenario_t banked = scenario_plain(ALLREDUCE, BLOCKING, 100, MEMORY_POOL);
    share(allocate(KIB));
    CHECK(trial_run(&banked, MPI_COMM_WORLD, world_rank()) == PATH_BANKED);
    trial_t *trial = trial_create(&persistent, MPI_COMM_WORLD, world_rank());
    trial_start(trial);
    trial_wait(trial);

    CHECK(spy.created >= 2 && spy.created <= SPY_SEGMENT_IDS);
    for (int i = 0; i < spy.created; i++) {
        struct shmid_ds status;
        CHECK(shmctl(spy.created_id[i], IPC_STAT, &status) == 0);
        CHECK((status.shm_perm.mode & 0777) == 0600 && status.shm_perm.uid == geteuid());
        CHECK(status.shm_perm.__key == IPC_PRIVATE);
        printf("segment %d\n", spy.created_id[i]);
    }
    fflush(stdout);
    CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
    say("all segments are private");
    CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
    raise(SIGKILL);
}
