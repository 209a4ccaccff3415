#include "loop.h"

/* A stack may treat a buffer in one way at first sight, and map it only at the second. */
enum {
    WARM_UP_ROTATIONS = 2
};

void bench_runner_create(const bench_point_t *point, bench_data_t *data, MPI_Comm comm,
                         bench_runner_t *runner)
{
    *runner = (bench_runner_t){.data = data, .shared = data->pair};
    if (bench_loop_changes_buffers(point->loop)) {
        data->pair = bench_pair_allocate(data->gpu, data->rank, point, 1);
    }
    for (size_t i = 1; i < BENCH_ROTATION && point->loop == BENCH_ROTATING_BUFFERS; i++) {
        runner->ring[i] = bench_pair_allocate(data->gpu, data->rank, point, 1);
    }
    if (point->loop == BENCH_JOB) { /* a persistent call keeps these offsets */
        bench_pair_shift(&data->pair, point, bench_hash(point->bytes) >> 32);
    }
    bench_call_create(point, data, comm, &runner->call);
}

static void rotate(bench_runner_t *runner)
{
    runner->ring[runner->position] = runner->data->pair;
    runner->position = (runner->position + 1) % BENCH_ROTATION;
    runner->data->pair = runner->ring[runner->position];
}

static void renew(bench_runner_t *runner)
{
    bench_data_t *data = runner->data;
    bench_pair_free(data->gpu, &data->pair);
    data->pair = bench_pair_allocate(data->gpu, data->rank, runner->call.point, 1);
}

static size_t pairs_in_use(const bench_runner_t *runner)
{
    return runner->call.point->loop == BENCH_ROTATING_BUFFERS ? BENCH_ROTATION : 1;
}

void bench_runner_advance(bench_runner_t *runner)
{
    const bench_point_t *point = runner->call.point;
    if (point->loop == BENCH_ROTATING_BUFFERS) {
        rotate(runner);
    } else if (point->loop == BENCH_FRESH_BUFFERS) {
        renew(runner);
    } else if (bench_loop_is_like_job(point->loop) && point->form != BENCH_PERSISTENT) {
        bench_pair_shift(&runner->data->pair, point, runner->turn++);
    }
}

void bench_runner_destroy(bench_runner_t *runner)
{
    bench_call_destroy(&runner->call);
    if (bench_loop_changes_buffers(runner->call.point->loop)) {
        runner->ring[runner->position] = runner->data->pair;
        for (size_t i = 0; i < pairs_in_use(runner); i++) {
            bench_pair_free(runner->data->gpu, &runner->ring[i]);
        }
    }
    runner->data->pair = runner->shared;
}

void bench_runner_turn(bench_runner_t *runner)
{
    bench_loop_t loop = runner->call.point->loop;
    bench_runner_advance(runner);
    if (loop == BENCH_JOB && runner->call.point->memory == BENCH_MANAGED) {
        /* Its pages stay with whoever touched them last, and in a job that is a kernel. */
        bench_data_fill(runner->data, runner->call.point);
    } else if (loop != BENCH_AFTER_BARRIER && loop != BENCH_BACK_TO_BACK && loop != BENCH_LATE) {
        bench_data_compute(runner->data, runner->call.point);
    }
    bench_call_run(&runner->call);
}

void bench_runner_prepare(bench_runner_t *runner)
{
    bool rotates = runner->call.point->loop == BENCH_ROTATING_BUFFERS;
    for (int turn = 0; rotates && turn < WARM_UP_ROTATIONS * BENCH_ROTATION; turn++) {
        bench_runner_turn(runner);
    }
    for (size_t i = 0; i < pairs_in_use(runner); i++) {
        bench_runner_advance(runner);
        bench_data_fill(runner->data, runner->call.point);
    }
    runner->prepared_at = runner->call.made;
}

bool bench_runner_check(bench_runner_t *runner)
{
    const bench_point_t *point = runner->call.point;
    /* Timed turns find no data in fresh buffers or at new offsets, and add to an accumulated sum.
     */
    bool again = point->loop == BENCH_FRESH_BUFFERS || point->loop == BENCH_JOB ||
                 bench_shapes[point->collective].accumulates;
    while ((size_t)(runner->call.made - runner->prepared_at) < pairs_in_use(runner)) {
        bench_runner_turn(runner);
    }

    bool right = true;
    for (size_t i = 0; i < pairs_in_use(runner); i++) {
        bench_runner_advance(runner);
        if (again) {
            bench_data_fill(runner->data, point);
            bench_call_run(&runner->call);
        }
        right = right && bench_data_check(runner->data, point);
    }
    return right;
}
