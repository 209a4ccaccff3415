/*
 * Replays graphs in a seeded order, with random delays on the host and on the GPU. The kernel
 * before each call checks the previous result and writes new input, so the host never has to wait.
 */
#include "kernels.h"
#include "stream.h"
#include "tests/mpi/random.h"

#include <inttypes.h>
#include <unistd.h>

enum {
    SHORT_GRAPHS = 3 * SOAK_KINDS,
    GRAPHS = SHORT_GRAPHS + SOAK_KINDS,
    CALLS = 2, /* in a graph */
    THREADS = 512,
    REPLAYS_PER_WAIT = 4096,
    MOST_WORDS = LONG_COUNT
};

typedef struct rig {
    CUstream stream;
    MPI_Comm comm;
    buffer_t *state;
    buffer_t *input;
    buffer_t *result;
    soak_call_t calls[GRAPHS][CALLS];
    CUgraphExec graphs[GRAPHS];
} rig_t;

static void launch_turn(const rig_t *rig, soak_call_t next)
{
    void *arguments[] = {&rig->state->data, &rig->input->data, &rig->result->data, &next};
    CHECK_CUDA(
        cuLaunchKernel(soak_kernel, 1, 1, 1, THREADS, 1, 1, 0, rig->stream, arguments, NULL));
}

static int make_call(const rig_t *rig, soak_call_t call)
{
    const void *input = rig->input->data;
    void *result = rig->result->data;
    const int count = (int)call.count;
    switch (call.kind) {
    case SOAK_ALLREDUCE:
        return MPI_Allreduce(count % 2 ? MPI_IN_PLACE : input, result, count, MPI_UINT32_T, MPI_SUM,
                             rig->comm);
    case SOAK_ALLTOALL:
        return MPI_Alltoall(input, count, MPI_UINT32_T, result, count, MPI_UINT32_T, rig->comm);
    case SOAK_BCAST:
        return MPI_Bcast(result, count, MPI_UINT32_T, (int)call.root, rig->comm);
    case SOAK_REDUCE:
        return MPI_Reduce(input, result, count, MPI_UINT32_T, MPI_SUM, (int)call.root, rig->comm);
    default:
        return MPI_Scan(input, result, count, MPI_UINT32_T, MPI_SUM, rig->comm);
    }
}

static void make_calls(const rig_t *rig, int graph)
{
    const path_counts_t before = paths_read();
    for (int i = 0; i < CALLS; i++) {
        launch_turn(rig, rig->calls[graph][i]);
        CHECK_MPI(make_call(rig, rig->calls[graph][i]));
    }
    paths_expect(&before, PATH_ENQUEUED, CALLS);
}

static void capture_graphs(rig_t *rig, uint64_t *random)
{
    for (int graph = 0; graph < GRAPHS; graph++) {
        for (int i = 0; i < CALLS; i++) {
            const bool is_long = graph >= SHORT_GRAPHS && i == 0;
            soak_call_t *call = &rig->calls[graph][i];
            call->kind = i == 0 ? graph % SOAK_KINDS : random_below(random, SOAK_KINDS);
            call->root = random_below(random, world_size());
            const int most = MOST_WORDS / (call->kind == SOAK_ALLTOALL ? world_size() : 1);
            call->count = is_long ? most - random_below(random, most / 8)
                                  : 1 + random_below(random, 2 << random_below(random, 11));
        }
        capture_begin(rig->stream);
        make_calls(rig, graph);
        rig->graphs[graph] = capture_end(rig->stream);
    }
}

static void verify(const rig_t *rig, unsigned long long words)
{
    soak_t soak;
    launch_turn(rig, (soak_call_t){0});
    CHECK_CUDA(cuStreamSynchronize(rig->stream));
    buffer_read(rig->state, &soak);
    if (soak.wrong) {
        FAIL("%llu words were wrong, the first in turn %llu", soak.wrong, soak.first_wrong_turn);
    }
    CHECK(soak.checked == words);
}

/* Now and then the same calls follow outside the graph. Returns how many words all these give. */
static unsigned long long replay(const rig_t *rig, uint64_t *random, uint64_t *own_random)
{
    const int graph = random_below(random, 100) == 0
                          ? SHORT_GRAPHS + random_below(random, SOAK_KINDS)
                          : random_below(random, SHORT_GRAPHS);
    const bool direct = random_below(random, 32) == 0;
    if (random_below(own_random, 256) == 0) {
        usleep(random_below(own_random, 200));
    }
    CHECK_CUDA(cuGraphLaunch(rig->graphs[graph], rig->stream));
    if (direct) {
        make_calls(rig, graph);
    }
    unsigned long long words = 0;
    for (int i = 0; i < CALLS; i++) {
        words += soak_words(&(soak_t){.ranks = world_size(), .call = rig->calls[graph][i]});
    }
    return direct ? 2 * words : words;
}

void test_soak(void)
{
    CUstream stream = spinner_stream(STREAM_NON_BLOCKING);
    rig_t rig = {.stream = stream,
                 .comm = comm_on(MPI_COMM_WORLD, stream),
                 .state = buffer_acquire(MEMORY_DEVICE, sizeof(soak_t)),
                 .input = buffer_acquire(MEMORY_DEVICE, MOST_WORDS * sizeof(uint32_t)),
                 .result = buffer_acquire(MEMORY_POOL, MOST_WORDS * sizeof(uint32_t))};
    uint64_t random = options.seed;
    uint64_t own_random = random_at(options.seed, world_rank() + 1);
    unsigned long long words = 0;
    buffer_write(rig.state, &(soak_t){.rank = world_rank(), .ranks = world_size()});
    CHECK_CUDA(cuCtxSynchronize());
    capture_graphs(&rig, &random);

    for (uint64_t done = 0; done < options.replays; done++) {
        if (done % REPLAYS_PER_WAIT == 0) {
            verify(&rig, words);
            check_case("the replays from %" PRIu64 " on", done);
        }
        words += replay(&rig, &random, &own_random);
    }
    verify(&rig, words);
    CHECK_MPI(MPI_Barrier(MPI_COMM_WORLD));
    say("%" PRIu64 " replays gave %llu right words on each rank", options.replays, words);

    for (int graph = 0; graph < GRAPHS; graph++) {
        CHECK_CUDA(cuGraphExecDestroy(rig.graphs[graph]));
    }
    CHECK_MPI(MPI_Comm_free(&rig.comm));
    buffer_release(rig.state);
    buffer_release(rig.input);
    buffer_release(rig.result);
}
