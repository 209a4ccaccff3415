#include "tests/kernels/fates.h"

#include "coll_gpu/util.h"

#include <stdio.h>

#define LEAST_TURNS 300
#define MOST_TURNS 500

/*
 * The delay closes in on the moment at which the kernel gives up, and then stays about it. The sum
 * is in place, so a block that does it twice shows. Odd turns have long mail.
 */
static void test_giving_up(rig_case_t setting, int64_t patience_ns)
{
    int64_t delay = patience_ns;
    int64_t step = patience_ns / 4;
    int served = 0;
    int missed = 0;
    int turn = 0;

    setting.arithmetic = (coll_gpu_arithmetic_t){COLL_GPU_FLOAT, COLL_GPU_SUM};
    for (; turn < LEAST_TURNS || served == 0 || served == turn; turn++) {
        setting.delay_ns = delay;
        rig_begin(setting, "a batch after %d ns", (int)delay);
        RIG_EXPECT(turn < MOST_TURNS);
        for (int move = 0; move < 1 + turn % 2 * 8; move++) {
            const coll_gpu_operand_t pair[] = {rig_place(1000, 0), rig_place(1000, 0)};

            rig_add(COLL_GPU_FAN, 1000, 2, 2,
                    (coll_gpu_operand_t[]){pair[0], pair[1], pair[0], pair[1]});
        }
        rig_seen_t seen = rig_run();
        served += seen.served;
        missed += seen.delivered && !seen.served;
        delay += seen.served ? step : -step;
        step = (int64_t)coll_gpu_max(step * 7 / 8, patience_ns / 200);
    }
    printf("early, %u blocks: %d of %d served, and %d gave up on a batch that was on its way\n",
           setting.early_blocks, served, turn, missed);
}

/* Several batches, one that is too long, or another policy's. */
static void test_dismissal(rig_case_t setting, coll_gpu_strategy_t strategy, int moves,
                           uint64_t bytes)
{
    setting.policy.strategy = strategy;
    rig_begin(setting, "%d moves that an early kernel must not get", moves);
    for (int i = 0; i < moves; i++) {
        rig_add(COLL_GPU_FAN, bytes, 1, 1,
                (coll_gpu_operand_t[]){rig_place(bytes, 0), rig_place(bytes, 0)});
    }
    RIG_EXPECT(!rig_run().delivered);
}

void test_early_fates(rig_case_t setting)
{
    const char *simulated_us = getenv("CUDA_SIM_PATIENCE_US");

    test_dismissal(setting, COLL_GPU_DIRECT, 110, 16);
    test_dismissal(setting, COLL_GPU_DIRECT, 1, COLL_GPU_MIB);
    test_dismissal(setting, COLL_GPU_ENGINE, 1, 16);
    test_dismissal(setting, COLL_GPU_SINGLE_ELECTED, 1, 16);
    rig_age_tickets();
    test_giving_up(setting, simulated_us != NULL ? 1000 * strtol(simulated_us, NULL, 10)
                                                 : COLL_GPU_PATIENCE_NS);
}
