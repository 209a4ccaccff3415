#include "coll_gpu/plan/lower.h"

#include "coll_gpu/util.h"

/* `skip` counts from the start of the block. A bank holds only this round's window of it. */
static coll_gpu_ref_t locate(const coll_gpu_rounds_t *rounds, uint64_t round, coll_gpu_ref_t ref,
                             uint64_t skip)
{
    if (coll_gpu_lower_space(rounds, ref) != COLL_GPU_STAGING) {
        ref.offset = skip;
        return ref;
    }
    int before = ref.side == COLL_GPU_TARGET ? rounds->banked[ref.rank][COLL_GPU_SOURCE] : 0;
    uint64_t block = (uint64_t)before + (uint64_t)ref.block;
    uint64_t place = rounds->overlap ? 2 * block + round % 2 : block;

    return (coll_gpu_ref_t){ref.rank, COLL_GPU_STAGING, 0, (place - round) * rounds->window + skip};
}

static void lower_move(const coll_gpu_plan_t *plan, const coll_gpu_move_t *move,
                       const coll_gpu_rounds_t *rounds, uint64_t round, coll_gpu_plan_t *lowered)
{
    uint64_t start = round * rounds->window;
    uint64_t end = coll_gpu_min(start + rounds->window, move->bytes);

    if (move->sliced && rounds->partitions > 1) {
        int own = coll_gpu_plan_slice(plan, move, rounds->partitions);
        uint64_t slice = coll_gpu_round_up(
            coll_gpu_divide_up(rounds->window, coll_gpu_plan_slices(move, rounds->partitions)),
            rounds->unit);

        start = own >= 0 ? start + (uint64_t)own * slice : end;
        end = coll_gpu_min(end, start + slice);
    }
    lowered->open.fenced |= move->fenced;
    for (int i = 0; start < end && i < move->sources + move->targets; i++) {
        coll_gpu_plan_add_ref(lowered, locate(rounds, round, plan->ref[move->first_ref + i], start),
                              i >= move->sources);
    }
    coll_gpu_plan_end_move(lowered, move->shape, start < end ? end - start : 0);
}

void coll_gpu_lower_round(const coll_gpu_plan_t *plan, const coll_gpu_rounds_t *rounds,
                          uint64_t round, coll_gpu_plan_t *lowered)
{
    uint64_t stages = plan->by_gpu ? rounds->stages : 1;

    lowered->layout = plan->layout;
    for (size_t i = 0; i < plan->moves; i++) {
        if (plan->move[i].stage == round % stages) {
            lower_move(plan, &plan->move[i], rounds, round / stages, lowered);
        }
    }
}

void coll_gpu_lower_bank_copies(const coll_gpu_plan_t *plan, const coll_gpu_rounds_t *rounds,
                                int side, uint64_t round, coll_gpu_plan_t *lowered)
{
    uint64_t skip = round * rounds->window;

    lowered->layout = plan->layout;
    for (int block = 0; block < rounds->banked[rounds->rank][side]; block++) {
        coll_gpu_ref_t own = {rounds->rank, side, block, skip};
        coll_gpu_ref_t bank = locate(rounds, round, own, skip);
        uint64_t bytes = coll_gpu_plan_size(plan, own);

        if (bytes > skip && bank.side == COLL_GPU_STAGING) {
            coll_gpu_plan_add_ref(lowered, side == COLL_GPU_SOURCE ? own : bank, false);
            coll_gpu_plan_add_ref(lowered, side == COLL_GPU_SOURCE ? bank : own, true);
            coll_gpu_plan_end_move(lowered, COLL_GPU_FAN,
                                   coll_gpu_min(rounds->window, bytes - skip));
        }
    }
}
