/*
 * A long, seeded mix of collectives, with random delays. It checks every result and the count of
 * each path, and that the job holds no more at its end than it did after a warm-up.
 *
 * The run has 20 epochs. Each makes its own buffers, persistent requests and one communicator.
 *
 * usage: soak CALLS SEED
 */
#include "batch.h"
#include "tests/mpi/check.h"
#include "tests/mpi/job.h"
#include "tests/mpi/random.h"

#include <dirent.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    EPOCHS = 20,
    WARM_UP_EPOCHS = 8,
    LONG_RUN = 50000,    /* calls */
    SAMPLES = 3,         /* in a long run, at each end */
    MOST_IN_FLIGHT = 12, /* more than a communicator has slots */
    RETURN_MS = 1100     /* within which peers let go of memory that is freed */
};

typedef enum resource {
    DEVICE,
    PRIVATE,
    RESIDENT,
    DESCRIPTORS,
    RESOURCES
} resource_t;

/* What is made at first use may come late. Open MPI touches its shared memory bit by bit. */
static const struct {
    const char *name;
    long slack;
} resources[RESOURCES] = {{"KiB of the device", 16384},
                          {"KiB of private host memory", 4096},
                          {"KiB of resident host memory", 32768},
                          {"descriptors", 4}};

static soak_call_t calls[BATCH_CALLS];
static MPI_Comm communicators[COMMUNICATORS];
static unsigned long long taken[PATH_UNCOUNTED];
static unsigned long long suited; /* to the concurrent path, whether or not they took it */
static uint64_t own_dice;         /* for what each rank does differently */

static long status_field(const char *name)
{
    FILE *status = fopen("/proc/self/status", "r");
    char line[256] = "";

    CHECK(status != NULL);
    while (strncmp(line, name, strlen(name)) != 0) {
        CHECK(fgets(line, sizeof line, status) != NULL);
    }
    fclose(status);
    return strtol(line + strlen(name), NULL, 10);
}

static void measure(long *held)
{
    DIR *descriptors = opendir("/proc/self/fd");
    size_t free_bytes = 0;
    size_t total_bytes = 0;

    CHECK(descriptors != NULL);
    for (held[DESCRIPTORS] = 0; readdir(descriptors) != NULL; held[DESCRIPTORS]++) {
    }
    closedir(descriptors);
    CHECK_CUDA(cuStreamSynchronize(NULL)); /* so that the pool gives its memory back */
    CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
    usleep(RETURN_MS * 1000);
    CHECK_CUDA(cuMemGetInfo(&free_bytes, &total_bytes));
    held[DEVICE] = (long)((total_bytes - free_bytes) / 1024);
    malloc_trim(0);
    held[PRIVATE] = status_field("RssAnon:");
    held[RESIDENT] = status_field("VmRSS:");
    CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
}

/*
 * What the driver keeps of freed pool and managed memory comes and goes by tens of MiB. A leak
 * stays, so the least of the last samples is held to the most of the first.
 */
static void sample(long *extreme, bool first, bool keep_most)
{
    long held[RESOURCES];

    measure(held);
    say("the device has %ld KiB taken", held[DEVICE]);
    for (int i = 0; i < RESOURCES; i++) {
        extreme[i] = first || (held[i] > extreme[i]) == keep_most ? held[i] : extreme[i];
    }
}

static void expect_flat(const long *before, long *growth)
{
    bool flat = true;
    for (int i = 0; i < RESOURCES; i++) {
        growth[i] -= before[i];
    }
    CHECK_MPI(MPI_Allreduce(MPI_IN_PLACE, growth, RESOURCES, MPI_LONG, MPI_MAX, MPI_COMM_WORLD));
    for (int i = 0; i < RESOURCES && world_rank() == 0; i++) {
        printf("%s: %ld on rank 0 after the warm-up, and at most %+ld on any rank since\n",
               resources[i].name, before[i], growth[i]);
        flat &= growth[i] <= resources[i].slack;
    }
    fflush(stdout);
    CHECK(flat);
}

static void dawdle(void *microseconds)
{
    usleep((uintptr_t)microseconds);
}

/*
 * Most delays are about as long as the election's time limits. A few give up the CPU, and a few
 * hold up the default stream, for which the peers' concurrent kernels pause.
 */
static void maybe_delay(void)
{
    const int dice = random_below(&own_dice, 5000);

    if (dice == 0) {
        usleep(random_below(&own_dice, 1000));
    } else if (dice < 3) {
        CHECK_CUDA(cuLaunchHostFunc(NULL, dawdle, (void *)(uintptr_t)random_below(&own_dice, 500)));
    } else if (dice < 50) {
        const double until = MPI_Wtime() + 1e-6 * random_below(&own_dice, 100);

        while (MPI_Wtime() < until) {
        }
    }
}

/* Each rank waits for its requests when it likes, and for the latest first. */
static void make_calls(void)
{
    trial_t *in_flight[MOST_IN_FLIGHT];
    int flying = 0;

    for (int i = 0; i < BATCH_CALLS; i++) {
        maybe_delay();
        trial_start(&calls[i].trial);
        if (calls[i].trial.scenario.form != BLOCKING) {
            in_flight[flying++] = &calls[i].trial;
        }
        while (flying > 0 && (flying == MOST_IN_FLIGHT || i == BATCH_CALLS - 1 ||
                              random_percent(&own_dice, 25))) {
            trial_wait(in_flight[--flying]);
        }
    }
}

/* Returns how many of the calls that the direct protocol would bank were concurrent. */
static unsigned long long count_concurrent(const path_counts_t *before, const path_counts_t *now)
{
    const unsigned long long counted = now->calls[PATH_CONCURRENT] - before->calls[PATH_CONCURRENT];
    unsigned long long least = 0;
    unsigned long long most = 0;

    for (int i = 0; i < BATCH_CALLS; i++) {
        if (calls[i].path == PATH_BANKED) {
            least += calls[i].unmapped == PATH_SET(PATH_CONCURRENT);
            most += (calls[i].unmapped & PATH_SET(PATH_CONCURRENT)) != 0;
        }
    }
    if (counted < least || counted > most) {
        FAIL("%llu calls were counted as concurrent, not %llu to %llu", counted, least, most);
    }
    suited += most;
    return counted;
}

/* Open MPI's own calls count as host too. A call that only moves data may be spared its staging. */
static void expect_paths(const path_counts_t *before)
{
    path_counts_t now = paths_read();
    const unsigned long long passed = now.calls[PATH_STOCK] - before->calls[PATH_STOCK];
    const unsigned long long concurrent = count_concurrent(before, &now);
    unsigned long long may_pass = 0;

    for (int i = 0; i < BATCH_CALLS; i++) {
        may_pass +=
            (model_paths_for(&calls[i].trial.scenario, calls[i].path) & PATH_SET(PATH_STOCK)) != 0;
    }
    CHECK(passed <= may_pass);
    now.calls[PATH_STOCK] -= passed;
    now.calls[PATH_STAGED] += passed;
    for (path_t path = 0; path < PATH_UNCOUNTED; path++) {
        const unsigned long long counted = now.calls[path] - before->calls[path];
        unsigned long long expected = path == PATH_CONCURRENT ? concurrent : 0;

        for (int i = 0; i < BATCH_CALLS; i++) {
            expected += calls[i].path == path;
        }
        expected -= path == PATH_BANKED ? concurrent : 0;
        if (path == PATH_HOST ? counted < expected : counted != expected) {
            FAIL("%llu calls were counted as %s, not %llu", counted, path_names[path], expected);
        }
        taken[path] += expected;
    }
}

static void run_batch(uint64_t seed, bool first)
{
    const int large = random_below(&seed, 4 * BATCH_CALLS);

    for (int i = 0; i < BATCH_CALLS; i++) {
        const bool persistent = i % PERSISTENT_EVERY == 0;

        if (first || !persistent) {
            soak_draw(&calls[i], random_next(&seed), persistent, i == large && !persistent,
                      communicators);
        }
    }
    batch_load(calls, seed);
    for (int i = 0; first && i < BATCH_CALLS; i += PERSISTENT_EVERY) {
        CHECK_MPI(trial_invoke(&calls[i].trial));
    }

    const path_counts_t before = paths_read();
    make_calls();
    expect_paths(&before);
    batch_verify(calls);
    if (random_below(&own_dice, 32) == 0) {
        batch_free_arena(FLEETING);
    }
}

static void run_epoch(uint64_t seed, int epoch, long batches)
{
    const int key = (int)(random_at(seed + epoch, world_rank()) % 1000);

    CHECK_MPI(MPI_Comm_split(MPI_COMM_WORLD, 0, key, &communicators[COMMUNICATORS - 1]));
    for (long batch = 0; batch < batches; batch++) {
        check_case("batch %ld of epoch %d", batch, epoch);
        run_batch(random_at(seed, epoch * batches + batch), batch == 0);
    }
    for (int i = 0; i < BATCH_CALLS; i += PERSISTENT_EVERY) {
        CHECK_MPI(MPI_Request_free(&calls[i].trial.request));
    }
    CHECK_MPI(MPI_Comm_free(&communicators[COMMUNICATORS - 1]));
    for (int i = ARENAS - 1; i >= 0; i--) { /* the fleeting one before the lasting one */
        batch_free_arena(i);
    }
}

static void report(long count, double seconds)
{
    printf("%ld calls passed in %.1f s. Paths on rank 0:", count, seconds);
    for (path_t path = 0; path < PATH_UNCOUNTED; path++) {
        printf(" %s %llu", path_names[path], taken[path]);
    }
    printf("\n%llu calls suited the concurrent path\n", suited);
    fflush(stdout);
}

static bool parse(const char *text, unsigned long long *number)
{
    char *end = NULL;

    *number = strtoull(text, &end, 10);
    return '0' <= *text && *text <= '9' && *end == '\0';
}

int main(int argc, char **argv)
{
    const long unit = EPOCHS * BATCH_CALLS;
    unsigned long long count = 0;
    unsigned long long seed = 0;
    long held[RESOURCES] = {0};
    long at_end[RESOURCES] = {0};

    if (argc != 3 || !parse(argv[1], &count) || !parse(argv[2], &seed) || count == 0 ||
        count % unit != 0) {
        fprintf(stderr, "usage: %s CALLS SEED, where CALLS is a multiple of %ld\n", argv[0], unit);
        return 2;
    }
    check_init(MPI_THREAD_SINGLE);
    CHECK(4 <= world_size() && world_size() <= MAX_RANKS);
    gpu_open(0);
    paths_open();
    site_open();
    own_dice = random_at(~seed, world_rank());
    communicators[0] = MPI_COMM_WORLD;
    communicators[1] = duplicate_world();
    CHECK_MPI(MPI_Comm_split(MPI_COMM_WORLD, world_rank() % 2, 0, &communicators[2]));

    const int samples = count >= LONG_RUN ? SAMPLES : 1;
    const double start = MPI_Wtime();
    for (int epoch = 0; epoch < EPOCHS; epoch++) {
        if (WARM_UP_EPOCHS <= epoch && epoch < WARM_UP_EPOCHS + samples) {
            sample(held, epoch == WARM_UP_EPOCHS, true);
        }
        run_epoch(seed, epoch, (long)count / unit);
        say("epoch %d ended after %.1f s", epoch, MPI_Wtime() - start);
        if (epoch >= EPOCHS - samples) {
            sample(at_end, epoch == EPOCHS - samples, false);
        }
    }
    if (world_rank() == 0) {
        report((long)count, MPI_Wtime() - start);
    }
    expect_flat(held, at_end);
    CHECK(2 * taken[PATH_CONCURRENT] >= suited); /* the others came during rests */

    CHECK_MPI(MPI_Comm_free(&communicators[1]));
    CHECK_MPI(MPI_Comm_free(&communicators[2]));
    paths_close();
    gpu_close();
    return MPI_Finalize();
}
