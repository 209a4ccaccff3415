/* Runs the tests of early launches that the command line names. */
#include "arrival.h"
#include "fate.h"
#include "tests/leaks/spy.h"
#include "tests/mpi/check.h"
#include "tests/mpi/flags.h"
#include "tests/mpi/job.h"
#include "tests/mpi/menu.h"
#include "tests/mpi/trial.h"

#include <stdlib.h>
#include <unistd.h>

/* Ints in a block. */
enum {
    SHORT = 100,
    MEDIUM = 16001, /* for a kernel of several blocks */
    LONG = 300007   /* in the large bin */
};

#define MOST_TRIES 200
#define CALLS_UNTIL_SETTLED 512
#define ZERO_COPY PATH_SET(PATH_ZERO_COPY)

static MPI_Comm comm;
static int last;

static scenario_t device_call(collective_t collective, size_t count)
{
    scenario_t scenario = scenario_plain(collective, BLOCKING, count, MEMORY_DEVICE);

    scenario.seed = 1;
    return scenario;
}

static scenario_t strided_call(collective_t collective)
{
    scenario_t scenario = device_call(collective, SHORT);

    for (int rank = 0; rank <= last; rank++) {
        scenario.placements[rank][SEND].shape = SHAPE_VECTOR;
        scenario.placements[rank][RECEIVE].shape = SHAPE_VECTOR;
    }
    return scenario;
}

static story_t led_by(int first)
{
    return (story_t){.first = first, .apart_ns = ARRIVAL_APART_NS};
}

/* Each trial has other data than any before it. */
static trial_t *load(const scenario_t *scenario)
{
    static int serial;
    trial_t *trial = trial_create(scenario, comm, world_rank());

    trial->round = serial += 2;
    trial_load(trial);
    CHECK_CUDA(cuCtxSynchronize());
    return trial;
}

static story_t complete(trial_t *trial, story_t story, path_set_t allowed)
{
    const path_counts_t before = paths_read();

    fate_begin(&story);
    CHECK_MPI(trial_try(trial));
    fate_end(&story);
    if (allowed != PATH_SET(PATH_HOST)) { /* which the test's own calls take too */
        paths_expect_one(&before, allowed);
    }
    trial_verify(trial);
    trial_destroy(trial);
    return story;
}

/* The call from which the next one learns how the ranks come. */
static void prime(int apart_ns)
{
    const scenario_t scenario = device_call(ALLREDUCE, SHORT);

    complete(load(&scenario), (story_t){.apart_ns = apart_ns}, ZERO_COPY);
}

/* Uses the buffers that all later trials will get, until any rank may lead. */
static void settle(void)
{
    buffer_t *buffers[4];

    check_case("settling");
    buffer_free_unused();
    for (int i = 0; i < LENGTH(buffers); i++) {
        buffers[i] = buffer_acquire(MEMORY_DEVICE, (size_t)world_size() * 2 * LONG * sizeof(int));
    }
    for (int use = 0; use < LENGTH(buffers) + 2 * CALLS_UNTIL_SETTLED; use += 2) {
        CHECK_MPI(MPI_Allreduce(buffers[use % 4]->data, buffers[use % 4 + 1]->data, 1, MPI_INT,
                                MPI_BOR, comm));
    }
    for (int i = 0; i < LENGTH(buffers); i++) {
        buffer_release(buffers[i]);
    }
}

static story_t run_primed(const scenario_t *scenario, story_t story, path_set_t allowed)
{
    prime(ARRIVAL_APART_NS);
    return complete(load(scenario), story, allowed);
}

/* A kernel may give up on ranks that are slow, or on a leader that maps. So this tries again. */
static story_t expect(fate_t fate, const scenario_t *scenario, story_t story)
{
    check_case("fate %d, rank %d first, %s", fate, story.first, scenario_describe(scenario));
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        story = run_primed(scenario, story, ZERO_COPY);
        if (story.fate == fate) {
            return story;
        }
    }
    FAIL("the last fate was %d, with %ld other kernels", story.fate, story.other_kernels);
}

static void test_served(void)
{
    /* On several GPUs this has every rank probe its links, which takes kernels too. */
    const scenario_t first_call = device_call(ALLREDUCE, LONG);

    complete(load(&first_call), (story_t){0}, ZERO_COPY);
    for (collective_t collective = BCAST; collective <= EXSCAN; collective++) {
        scenario_t scenario = device_call(collective, SHORT);

        scenario.full_blocks = true;
        for (int in_place = 0; in_place <= (collective != BCAST); in_place++) {
            /* In place, these must read all before they write, which takes two batches. */
            const bool scatters =
                collective == REDUCE_SCATTER || collective == REDUCE_SCATTER_BLOCK;
            const int first = ((int)collective + in_place) % world_size();

            scenario.in_place = in_place;
            CHECK(expect(in_place && scatters ? DISMISSED : SERVED, &scenario, led_by(first))
                      .blocks == 1);
        }
    }
}

static void test_grids(void)
{
    const scenario_t scenarios[] = {device_call(ALLREDUCE, SHORT), device_call(ALLREDUCE, MEDIUM),
                                    strided_call(GATHER), device_call(ALLTOALL, MEDIUM / 5 + 1)};

    for (int i = 0; i < LENGTH(scenarios); i++) {
        const story_t story = expect(SERVED, &scenarios[i], led_by(i));

        CHECK((story.blocks > 1) == i % 2 && story.long_mail == i / 2);
    }
}

/* Padded elements and slices of arrays take other accesses than whole words. */
static void test_accesses(void)
{
    scenario_t scenario = device_call(ALLREDUCE, SHORT + 1);

    scenario.placements[1][SEND].offset = sizeof(int);
    expect(SERVED, &scenario, led_by(0));
    scenario = device_call(ALLREDUCE, SHORT + 1);
    scenario.element = element_of(MPI_DOUBLE_INT);
    scenario.op = OP_MAXLOC;
    expect(SERVED, &scenario, led_by(0));
}

/* In place, so that a sum which is done twice shows. */
static void test_giving_up(void)
{
    scenario_t scenario = device_call(ALLREDUCE, MEDIUM);
    story_t story = led_by(1);

    scenario.in_place = true;
    story.admits = after_leaving;
    CHECK(expect(DISMISSED, &scenario, story).other_kernels == 1);
    story.admits = after_leaving_unheard;
    CHECK(expect(MISSED, &scenario, story).other_kernels == 1);
}

/* The early kernel would raise the flag before the other batches had run. */
static void test_batches(void)
{
    const scenario_t scenario = strided_call(ALLTOALL);

    for (int first = 0; first <= last; first++) {
        const story_t story = run_primed(&scenario, led_by(first), ZERO_COPY);

        CHECK(story.fate == DISMISSED && story.other_kernels > 1);
    }
}

static void test_other_memory(void)
{
    scenario_t scenario = device_call(ALLREDUCE, SHORT);

    scenario_set_rank_memory(&scenario, last, MEMORY_POOL);
    CHECK(run_primed(&scenario, led_by(0), UNMAPPED_PATHS).fate == DISMISSED);
    scenario_set_rank_memory(&scenario, last, MEMORY_PAGEABLE);
    CHECK(run_primed(&scenario, led_by(0), PATH_SET(world_rank() == last ? PATH_HOST : PATH_STAGED))
              .fate == DISMISSED);

    /* Such a call is no sign that the next will be zero-copy. */
    scenario = device_call(ALLREDUCE, SHORT);
    CHECK(complete(load(&scenario), led_by(0), ZERO_COPY).fate == NOT_LAUNCHED);
}

/* Rank 0 expects a short call, and its kernel is too small for the last rank's block. */
static void test_longer_block(void)
{
    static const int counts[] = {SHORT, SHORT, SHORT, SHORT, LONG};
    static const int places[] = {0, SHORT, 2 * SHORT, 3 * SHORT, 4 * SHORT};
    const int total = places[last] + LONG;
    buffer_t *sent = buffer_acquire(MEMORY_DEVICE, total * sizeof(int));
    buffer_t *received = buffer_acquire(MEMORY_DEVICE, total * sizeof(int));
    int *found = checked_calloc(total, sizeof *found);
    story_t story = led_by(0);

    prime(ARRIVAL_APART_NS);
    CHECK_CUDA(cuMemsetD32((CUdeviceptr)sent->data, 1 + world_rank(), total));
    CHECK_CUDA(cuCtxSynchronize());
    const path_counts_t before = paths_read();
    spy.copies = 0;
    fate_begin(&story);
    CHECK_MPI(MPI_Gatherv(sent->data, counts[world_rank()], MPI_INT, received->data, counts, places,
                          MPI_INT, last, comm));
    fate_end(&story);
    paths_expect_one(&before, ZERO_COPY);
    CHECK(story.fate == DISMISSED && story.other_kernels <= 1 && spy.copies <= world_size());
    buffer_read(received, found);
    for (int i = 0; world_rank() == last && i < total; i++) {
        CHECK(found[i] == 1 + (i < places[last] ? i / SHORT : last));
    }
    free(found);
    buffer_release(sent);
    buffer_release(received);
}

static void dawdle(void *unused)
{
    (void)unused;
    usleep(200000);
}

/* It leaves rank 0's kernel queued behind the default stream, for whatever comes next. */
static void test_mistake(void)
{
    const scenario_t scenario = device_call(ALLREDUCE, world_rank() == last ? SHORT - 1 : SHORT);
    story_t story = led_by(0);

    prime(ARRIVAL_APART_NS);
    trial_t *trial = load(&scenario);
    if (world_rank() == 0) {
        CHECK_CUDA(cuLaunchHostFunc(NULL, dawdle, NULL));
    }
    fate_begin(&story);
    CHECK(trial_try(trial) != MPI_SUCCESS);
    fate_end(&story);
    CHECK(story.fate == DISMISSED && story.other_kernels == 0);
    trial_destroy(trial);
}

static void test_reset(void)
{
    const scenario_t scenario = device_call(ALLREDUCE, MEDIUM);

    test_mistake();
    gpu_reset();
    spy_forget_context();
    settle();
    expect(SERVED, &scenario, led_by(0));
}

/* Each rank comes first in turn, after it has been the executor on another communicator. */
static int count_leaders(void)
{
    const scenario_t scenario = device_call(ALLREDUCE, SHORT);
    int leaders = 0;

    for (int first = 0; first <= last; first++) {
        prime(ARRIVAL_APART_NS);
        trial_load_kernels();
        leaders += complete(load(&scenario), led_by(first), ZERO_COPY).fate != NOT_LAUNCHED;
    }
    return leaders;
}

/* Whichever rank has new buffers, and whichever then comes first, only one launches early. */
static void test_new_buffers(void)
{
    const scenario_t scenario = device_call(ALLREDUCE, SHORT);

    for (int renewer = 0; renewer <= last; renewer += last) {
        check_case("new buffers on rank %d", renewer);
        if (world_rank() == renewer) {
            buffer_free_unused();
        }
        CHECK(count_leaders() == 1);
        settle();
    }
    for (int first = 0; first <= last; first++) {
        expect(SERVED, &scenario, led_by(first));
    }
}

/* Returns the one rank whose kernel has done a sum in place. `fate` is that of `first`'s. */
static int find_executor(CUdeviceptr data, int count, int first, fate_t fate)
{
    story_t story = led_by(first);

    fate_begin(&story);
    CHECK_MPI(MPI_Allreduce(MPI_IN_PLACE, (void *)data, count, MPI_INT, MPI_BOR, comm));
    fate_end(&story);

    const bool executed = spy.kernels > (world_rank() == first && fate == DISMISSED);
    CHECK(story.fate == fate && world_total(executed) == 1);
    return (int)world_most(executed ? world_rank() : 0);
}

/* A rank that has begun to lead leaves new buffers to the previous executor. */
static void test_same_executor(void)
{
    const size_t bytes = LONG * sizeof(int);
    CUdeviceptr old, fresh;

    CHECK_CUDA(cuMemAlloc(&old, bytes));
    const int executor = find_executor(old, LONG, 0, NOT_LAUNCHED);
    settle();
    check_case("a new buffer, after a long call by rank %d", executor);
    prime(ARRIVAL_APART_NS);
    CHECK_CUDA(cuMemAlloc(&fresh, bytes));
    CHECK(find_executor(fresh, SHORT, (executor + 1) % world_size(), DISMISSED) == executor);
    const long opens = spy.opens;
    CHECK(find_executor(old, LONG, 0, NOT_LAUNCHED) == executor && spy.opens == opens);
    CHECK_CUDA(cuMemFree(old));
    CHECK_CUDA(cuMemFree(fresh));
    settle();
}

/* Every GPU has an executor in a long call, yet only one of them leads the next short call. */
static void test_after_long_call(void)
{
    const scenario_t scenario = device_call(ALLREDUCE, LONG);
    CUdeviceptr data;

    CHECK_CUDA(cuMemAlloc(&data, SHORT * sizeof(int)));
    complete(load(&scenario), led_by(0), ZERO_COPY);
    const int executor = find_executor(data, SHORT, 0, NOT_LAUNCHED);
    for (int first = 0; first <= last; first++) {
        check_case("rank %d first, after a short call by rank %d", first, executor);
        complete(load(&scenario), led_by(0), ZERO_COPY);
        CHECK(find_executor(data, SHORT, first, NOT_LAUNCHED) == executor);
    }
    CHECK_CUDA(cuMemFree(data));
}

static atomic_int released;

static bool release_when_sealed(void)
{
    released |= fate_is_sealed();
    return true;
}

/* The leader's input is right only when its default stream has gone on, after the delivery. */
static void test_busy_stream(void)
{
    const scenario_t scenario = device_call(ALLREDUCE, SHORT);
    story_t story = expect(SERVED, &scenario, led_by(0)); /* it has the buffers mapped then */

    story.admits = release_when_sealed;
    do {
        prime(ARRIVAL_APART_NS);
        trial_t *trial = load(&scenario);
        const buffer_t *input = trial->send.buffers[0];
        buffer_t *spare = buffer_acquire(MEMORY_DEVICE, input->bytes);

        released = 0;
        if (world_rank() == 0) {
            CHECK_CUDA(
                cuMemcpyDtoD((CUdeviceptr)spare->data, (CUdeviceptr)input->data, input->bytes));
            CHECK_CUDA(cuMemsetD8((CUdeviceptr)input->data, 0, input->bytes));
            flag_hold_stream(&released);
            CHECK_CUDA(cuMemcpyDtoDAsync((CUdeviceptr)input->data, (CUdeviceptr)spare->data,
                                         input->bytes, NULL));
        }
        story = complete(trial, story, ZERO_COPY);
        buffer_release(spare);
    } while (story.fate != SERVED);
}

static void expect_none(const scenario_t *scenario, int apart_ns)
{
    prime(apart_ns);
    CHECK(complete(load(scenario), led_by(0), ZERO_COPY).blocks == 0);
}

static void test_never(void)
{
    const scenario_t scenario = device_call(ALLREDUCE, SHORT);

    expect_none(&scenario, ARRIVAL_APART_NS);
}

static void test_left_alone(void)
{
    scenario_t scenario = device_call(ALLREDUCE, SHORT);

    expect_none(&scenario, 0);
    expect_none(&scenario, 15 * ARRIVAL_APART_NS);
    scenario.form = NONBLOCKING;
    expect_none(&scenario, ARRIVAL_APART_NS);
    scenario = device_call(ALLREDUCE, LONG);
    expect_none(&scenario, ARRIVAL_APART_NS);
}

static const named_test_t tests[] = {
    {"served", test_served},
    {"grids", test_grids},
    {"accesses", test_accesses},
    {"giving-up", test_giving_up},
    {"batches", test_batches},
    {"other-memory", test_other_memory},
    {"longer-block", test_longer_block},
    {"new-buffers", test_new_buffers},
    {"same-executor", test_same_executor},
    {"after-long-call", test_after_long_call},
    {"mistake", test_mistake},
    {"reset", test_reset},
    {"busy-stream", test_busy_stream},
    {"never", test_never},
    {"left-alone", test_left_alone},
    {NULL, NULL},
};

static const char usage[] = "usage: mpirun -n 5 --mca coll gpu early TEST...\n"
                            "All but `never` need MPS, or a GPU for each rank.\n";

int main(int argc, char **argv)
{
    char **names = argv + (argc > 0);
    menu_require(tests, names, usage);

    check_init(MPI_THREAD_SINGLE);
    CHECK(world_size() == 5);
    last = world_size() - 1;
    gpu_open(0);
    paths_open();
    comm = duplicate_world();
    settle();
    menu_run_all(tests, names);
    check_case("shutdown");
    CHECK_MPI(MPI_Comm_free(&comm));
    paths_close();
    CHECK_MPI(MPI_Finalize());
    CHECK_CUDA(cuCtxSynchronize());
    CHECK(spy.pinned_regions == 0 && spy.mappings == 0);
    gpu_close();
    return 0;
}
