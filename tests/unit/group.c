#include "tests/unit/group.h"

#include <string.h>

member_t members[COLL_GPU_CHANNEL_RANKS];

static coll_gpu_group_t all;
static int gpu_of[MAX_RANKS];

static bool has_bytes(const coll_gpu_buffer_layout_t *layout)
{
    uint64_t bytes = 0;

    for (int side = 0; side < COLL_GPU_SIDES; side++) {
        for (int block = 0; block < layout->side[side].blocks; block++) {
            bytes += coll_gpu_buffer_layout_size(layout, side, block);
        }
    }
    return bytes > 0;
}

int group_open(int blocks)
{
    all = (coll_gpu_group_t){.gpus = model.partitions, .blocks = blocks};
    memcpy(gpu_of, model.partition_of, sizeof gpu_of);
    memset(model.partition_of, 0, sizeof model.partition_of);
    build(0, false);
    plan.gpu_of = gpu_of;
    for (int rank = 0; rank < model.size; rank++) {
        if (has_bytes(model.layout[rank])) {
            all.member[all.count++] = rank;
        }
    }
    for (int i = 0; i < all.count; i++) {
        members[i] = (member_t){.group = all};
        members[i].group.rank = all.member[i];
        EXPECT(coll_gpu_executor_init(&members[i].executor, model.size));
    }
    return all.count;
}

void group_close(void)
{
    for (int i = 0; i < all.count; i++) {
        coll_gpu_executor_release(&members[i].executor);
    }
}

bool group_lower(void)
{
    for (member_t *member = members; member < members + all.count; member++) {
        coll_gpu_plan_clear(&member->executor.lowered);
        coll_gpu_lower_shots(&plan, &member->group, &member->executor.lowered, &member->shots);
    }
    return members[0].group.next_move < plan.moves;
}

const coll_gpu_batch_t *group_encode(member_t *member, const coll_gpu_channel_t *channel)
{
    const coll_gpu_arithmetic_t sum = {COLL_GPU_FLOAT, COLL_GPU_SUM};
    const coll_gpu_arithmetic_t copy = {COLL_GPU_UINT8, COLL_GPU_COPY};
    coll_gpu_executor_t *executor = &member->executor;
    coll_gpu_encoder_t *encoder = &executor->launch.encoder;

    for (int side = 0; side < COLL_GPU_SIDES; side++) {
        coll_gpu_executor_place(executor, member->group.rank, side, GROUP_SPACE);
    }
    for (int i = 0; i < all.count; i++) {
        coll_gpu_executor_place(executor, all.member[i], COLL_GPU_STAGING, channel[i].address);
    }
    coll_gpu_launch_begin(&executor->launch, NULL, plan.reduces ? sum : copy, algorithm->bin,
                          (coll_gpu_policy_t){0});
    executor->launch.held = true;
    coll_gpu_executor_encode_shots(executor, member->shots, channel);
    EXPECT(executor->launch.result == COLL_GPU_DONE);
    EXPECT(encoder->batch.moves * sizeof(coll_gpu_batch_move_t) <=
           encoder->first_used_slot * sizeof(uint64_t));
    coll_gpu_encode_pack(encoder);
    coll_gpu_encode_warps(encoder, 1);
    return &encoder->batch;
}
