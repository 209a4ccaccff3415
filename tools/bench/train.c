#include "train.h"

enum {
    CHECKED_REPLAYS = 2 /* what a call keeps on the host would serve only the first */
};

static CUstream stream_of(const bench_runner_t *runner)
{
    return runner->data->gpu->stream;
}

static void begin_capture(const bench_runner_t *runner)
{
    BENCH_CUDA(cuStreamBeginCapture(stream_of(runner), CU_STREAM_CAPTURE_MODE_GLOBAL));
}

static CUgraphExec end_capture(const bench_runner_t *runner)
{
    CUgraph graph;
    CUgraphExec instance;
    BENCH_CUDA(cuStreamEndCapture(stream_of(runner), &graph));
    BENCH_CUDA(cuGraphInstantiateWithFlags(&instance, graph, 0));
    BENCH_CUDA(cuGraphDestroy(graph));
    return instance;
}

static void queue_turns(const bench_train_t *train)
{
    train->runner->turn = 0; /* so that both loops, on every stack, have the same offsets */
    for (int turn = 0; turn < train->turns; turn++) {
        bench_runner_turn(train->runner);
    }
}

bench_train_t bench_train_create(bench_runner_t *runner, int turns, bool captured)
{
    bench_train_t train = {.runner = runner, .turns = turns};
    if (captured) {
        begin_capture(runner);
        queue_turns(&train);
        train.graph = end_capture(runner);
        bench_train_run(&train); /* the first launch uploads the graph */
    }
    return train;
}

void bench_train_destroy(const bench_train_t *train)
{
    if (train->graph) {
        BENCH_CUDA(cuGraphExecDestroy(train->graph));
    }
}

void bench_train_run(const bench_train_t *train)
{
    if (train->graph) {
        BENCH_CUDA(cuGraphLaunch(train->graph, stream_of(train->runner)));
    } else {
        queue_turns(train);
    }
    BENCH_CUDA(cuStreamSynchronize(stream_of(train->runner)));
}

bool bench_train_check(bench_runner_t *runner, bool captured)
{
    const bench_point_t *point = runner->call.point;
    bench_check_t checks[BENCH_MAX_CHECKS];
    if (captured) {
        begin_capture(runner);
    }
    runner->turn = 0;
    for (int i = 0; i < BENCH_MAX_CHECKS; i++) {
        bench_runner_advance(runner);
        bench_data_fill(runner->data, point);
        bench_call_run(&runner->call);
        checks[i] = bench_data_start_check(runner->data, point, i);
    }

    bench_train_t train = {.runner = runner, .graph = captured ? end_capture(runner) : NULL};
    for (int replay = 0; captured && replay < CHECKED_REPLAYS; replay++) {
        bench_train_run(&train);
    }
    bool right = true;
    for (int i = 0; i < BENCH_MAX_CHECKS; i++) {
        right = right && bench_data_finish_check(&checks[i], point);
    }
    bench_train_destroy(&train);
    return right;
}
