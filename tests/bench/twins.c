/* Host twins of the kernels of coll-gpu-bench and coll-gpu-limit, for the simulated driver. */
#include "tests/sim/cuda_sim.h"
#include "tools/bench/pattern.h"
#include "tools/limit/job.h"

#include <stdatomic.h>

static void pattern(const cuda_sim_launch_t *launch)
{
    const bench_pass_t *pass = launch->params[0];
    uint64_t last = bench_grid_offset(&pass->grid, bench_grid_elements(&pass->grid) - 1);
    size_t size = bench_type_size(pass->type);
    void *buffer = launch->memory(pass->buffer, (pass->start + last + 1) * size, size);
    uint64_t *verdict =
        pass->verdict ? launch->memory(pass->verdict, sizeof *verdict, sizeof *verdict) : NULL;
    bench_pass_run(pass, buffer, verdict);
}

static void move(const cuda_sim_launch_t *launch, unsigned y, unsigned z, size_t width)
{
    const limit_job_t *job = launch->params[0];
    const float *from[LIMIT_MAX_RANKS];
    float *to[LIMIT_MAX_RANKS];
    const unsigned sources = job->source_count, destinations = job->destination_count;
    for (unsigned k = 0; k < sources; k++) {
        from[k] = launch->memory(job->sources[y + k] + z * job->bytes, job->bytes, width);
    }
    for (unsigned k = 0; k < destinations; k++) {
        to[k] = launch->memory(job->destinations[z + k] + y * job->bytes, job->bytes, width);
    }

    for (size_t i = 0; i < job->bytes / width * width / sizeof(float); i++) {
        float totals[LIMIT_MAX_RANKS + 1] = {0};
        for (unsigned k = 0; k < sources; k++) {
            totals[k + 1] = totals[k] + from[k][i];
        }
        for (unsigned k = 0; k < destinations; k++) {
            to[k][i] = totals[job->prefix ? k + 1 : sources];
        }
    }
}

static void limit(const cuda_sim_launch_t *launch, size_t width)
{
    const limit_job_t *job = launch->params[0];
    for (unsigned y = 0; y < launch->grid[1]; y++) {
        for (unsigned z = 0; z < launch->grid[2]; z++) {
            move(launch, y, z, width);
        }
    }
    atomic_uint *flag = launch->memory(job->flag, sizeof *flag, sizeof *flag);
    atomic_store(flag, job->ticket);
}

static void limit_16(const cuda_sim_launch_t *launch)
{
    limit(launch, 16);
}

static void limit_4(const cuda_sim_launch_t *launch)
{
    limit(launch, 4);
}

const cuda_sim_kernel_t cuda_sim_kernel_bench_pattern = {pattern, {sizeof(bench_pass_t)}};
const cuda_sim_kernel_t cuda_sim_kernel_limit_copy_16 = {limit_16, {sizeof(limit_job_t)}};
const cuda_sim_kernel_t cuda_sim_kernel_limit_copy_4 = {limit_4, {sizeof(limit_job_t)}};
const cuda_sim_kernel_t cuda_sim_kernel_limit_sum_16 = {limit_16, {sizeof(limit_job_t)}};
const cuda_sim_kernel_t cuda_sim_kernel_limit_sum_4 = {limit_4, {sizeof(limit_job_t)}};
