#include "coll_gpu/exec/executor.h"

#include "coll_gpu/memory/links.h"

#include <string.h>

/* The running total of a piece stays in the CPU's cache. */
#define PIECE_BYTES 65536

bool coll_gpu_executor_init(coll_gpu_executor_t *executor, int ranks)
{
    coll_gpu_plan_t *plan = &executor->plan;
    size_t count = (size_t)ranks;

    executor->reach = calloc(count, sizeof *executor->reach);
    plan->size = ranks;
    plan->partition_of = calloc(count, sizeof *plan->partition_of);
    plan->gpu_of = calloc(count, sizeof *plan->gpu_of);
    plan->layout = calloc(count, sizeof(const coll_gpu_buffer_layout_t *));
    return executor->reach && plan->partition_of && plan->gpu_of && plan->layout;
}

void coll_gpu_executor_release(coll_gpu_executor_t *executor)
{
    coll_gpu_plan_release(&executor->plan);
    coll_gpu_plan_release(&executor->lowered);
    free(executor->plan.partition_of);
    free(executor->plan.gpu_of);
    free(executor->plan.layout);
    free(executor->reach);
}

void coll_gpu_executor_place(coll_gpu_executor_t *executor, int rank, int space, uint64_t shift)
{
    executor->reach[rank][space].known = true;
    executor->reach[rank][space].shift = shift;
    executor->ranks = (int)coll_gpu_max(executor->ranks, rank + 1);
}

coll_gpu_reason_t coll_gpu_executor_map(coll_gpu_executor_t *executor, coll_gpu_context_t *context,
                                        int rank, int space, const coll_gpu_export_t *exported,
                                        coll_gpu_policy_t policy, bool may_wait)
{
    coll_gpu_mapping_t **mapping = &executor->reach[rank][space].mapping;
    unsigned flags = (may_wait ? COLL_GPU_MAY_CLOSE : 0) |
                     (policy.strategy == COLL_GPU_ENGINE ? COLL_GPU_FOR_ENGINE : 0);
    coll_gpu_reason_t reason = coll_gpu_links_map(context, exported, flags, mapping);

    if (reason == COLL_GPU_NO_REASON) {
        uint64_t base = space == COLL_GPU_STAGING ? exported->allocation.base : 0;

        coll_gpu_executor_place(executor, rank, space, coll_gpu_ipc_address(*mapping, base));
    }
    return reason;
}

void coll_gpu_executor_unmap(coll_gpu_executor_t *executor)
{
    for (; executor->ranks > 0; executor->ranks--) {
        for (int space = 0; space <= COLL_GPU_TABLES; space++) {
            coll_gpu_reach_t *reach = &executor->reach[executor->ranks - 1][space];

            if (reach->mapping != NULL) {
                coll_gpu_ipc_release(reach->mapping);
            }
            *reach = (coll_gpu_reach_t){0};
        }
    }
}

static inline coll_gpu_operand_t resolve(const coll_gpu_executor_t *executor,
                                         const coll_gpu_plan_t *plan, coll_gpu_ref_t ref)
{
    uint64_t shift = executor->reach[ref.rank][ref.side].shift;

    if (ref.side == COLL_GPU_STAGING) {
        return (coll_gpu_operand_t){.address = shift + ref.offset};
    }
    const coll_gpu_buffer_layout_t *layout = plan->layout[ref.rank];
    const coll_gpu_reach_t *tables = &executor->reach[ref.rank][COLL_GPU_TABLES];
    coll_gpu_operand_t operand = coll_gpu_operand(
        coll_gpu_buffer_layout_address(layout, ref.side, ref.block) + shift, ref.offset,
        &coll_gpu_buffer_layout_block(layout, ref.side, ref.block)->pattern);

    if (operand.pattern != NULL && operand.pattern->table != NULL && tables->known) {
        operand.mapped_runs = operand.pattern->exported_runs + tables->shift;
    }
    return operand;
}

/* Kept apart, so that a plain copy does not pay for this frame. */
static __attribute__((noinline)) void
encode_wide(coll_gpu_executor_t *executor, const coll_gpu_plan_t *plan, const coll_gpu_move_t *move)
{
    const coll_gpu_ref_t *ref = &plan->ref[move->first_ref];
    coll_gpu_operand_t source[COLL_GPU_MAX_FAN];
    coll_gpu_operand_t target[COLL_GPU_MAX_FAN];
    coll_gpu_transfer_t transfer = {move->shape, move->bytes, 1, 0, source, target};

    source[0] = resolve(executor, plan, ref[0]);
    for (int i = 0; i < move->targets; i++) {
        target[transfer.targets] = resolve(executor, plan, ref[move->sources + i]);
        transfer.targets +=
            move->sources > 1 || target[transfer.targets].address != source[0].address;
    }
    for (int i = 1; i < move->sources; i++) {
        source[transfer.sources++] = resolve(executor, plan, ref[i]);
    }
    if (transfer.targets > 0) {
        coll_gpu_launch_add(&executor->launch, &transfer);
    }
}

/* In place, a rank's own block is where it belongs already, and is not copied. */
void coll_gpu_executor_encode(coll_gpu_executor_t *executor, const coll_gpu_plan_t *plan, int stage)
{
    for (size_t i = 0; i < plan->moves; i++) {
        const coll_gpu_move_t *move = &plan->move[i];

        if (move->stage != stage) {
            continue;
        }
        if (move->fenced) {
            coll_gpu_launch_fence(&executor->launch);
        }
        if (move->sources + move->targets > 2) {
            encode_wide(executor, plan, move);
            continue;
        }
        coll_gpu_operand_t source = resolve(executor, plan, plan->ref[move->first_ref]);
        coll_gpu_operand_t target = resolve(executor, plan, plan->ref[move->first_ref + 1]);
        if (source.address != target.address) {
            coll_gpu_launch_copy(&executor->launch, &source, &target, move->bytes);
        }
    }
}

void coll_gpu_executor_encode_shots(coll_gpu_executor_t *executor, coll_gpu_shots_t shots,
                                    const coll_gpu_channel_t *channel)
{
    coll_gpu_encoder_t *encoder = &executor->launch.encoder;

    encoder->batch.shots = shots;
    coll_gpu_executor_encode(executor, &executor->lowered, 0);
    for (int stage = 1; stage <= 2; stage++) {
        encoder->batch.shots.first_move[stage - 1] = (uint8_t)encoder->batch.moves;
        coll_gpu_executor_encode(executor, &executor->lowered, stage);
    }
    coll_gpu_encode_channels(encoder, channel);
}

static char *on_host(const coll_gpu_executor_t *executor, const coll_gpu_plan_t *plan,
                     coll_gpu_ref_t ref, uint64_t offset)
{
    coll_gpu_operand_t operand = resolve(executor, plan, ref);

    return (char *)(uintptr_t)(coll_gpu_operand_start(&operand) + offset);
}

/* MPI's ops write to their right operand, so the total moves from each source to the next. */
void coll_gpu_executor_run_on_cpu(const coll_gpu_executor_t *executor, const coll_gpu_plan_t *plan,
                                  int stage, const coll_gpu_call_t *call)
{
    MPI_Datatype type = call->buffer[COLL_GPU_RECV].type;
    coll_gpu_type_info_t info;

    coll_gpu_services.type_info(type, &info);

    uint64_t piece = coll_gpu_round_up(PIECE_BYTES, info.size);
    for (size_t m = 0; m < plan->moves; m++) {
        const coll_gpu_move_t *move = &plan->move[m];
        const coll_gpu_ref_t *ref = &plan->ref[move->first_ref];

        for (uint64_t offset = 0; move->stage == stage && offset < move->bytes; offset += piece) {
            uint64_t bytes = coll_gpu_min(piece, move->bytes - offset);
            char *total = on_host(executor, plan, ref[0], offset);

            for (int i = 1; i < move->sources + move->targets; i++) {
                char *next = on_host(executor, plan, ref[i], offset);

                if (i < move->sources) {
                    coll_gpu_services.reduce(call->op, total, next, (int)(bytes / info.size), type);
                    total = next;
                } else if (next != total) {
                    memcpy(next, total, bytes);
                }
            }
        }
    }
}
