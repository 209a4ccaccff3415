/*
 * Striped banks. Where ranks take turns on a GPU, every round of a pull costs each of them a turn,
 * and the banks of ranks that send nothing lie idle. So all banks serve all senders: a round moves
 * as many windows of each block as there are ranks, and the nth of them lies in rank n's bank.
 *
 * Ranks then write to each other's banks, and none may give its own back while another may do so.
 * So they drain their default streams and commit before the first copy. After that only a copy can
 * fail, and none calls the round off.
 */
#include "coll_gpu/operation/operation.h"

static bool keeps_block(const coll_gpu_operation_t *op, int rank)
{
    return op->call.root_keeps_block && rank == op->call.root;
}

/* Gives each rank its windows in every bank. Returns how many there are in all. */
static uint64_t number_windows(coll_gpu_operation_t *op)
{
    int windows = 0;

    for (int rank = 0; rank < op->plan.size; rank++) {
        int blocks = coll_gpu_facts_of(op, rank)->banked_blocks[COLL_GPU_SOURCE];

        op->peer[rank].first_window = windows;
        windows += blocks - (blocks > 0 && keeps_block(op, rank));
    }
    return (uint64_t)windows;
}

static bool may_stripe(const coll_gpu_operation_t *op)
{
    const coll_gpu_terms_t *terms = &op->run.terms;

    if (terms->rounds == 1 || !terms->pulling || !terms->taking_turns || terms->spans_gpus ||
        terms->host_banks || !coll_gpu_runs(op, COLL_GPU_TOGETHER)) {
        return false;
    }
    for (int rank = 0; rank < op->plan.size; rank++) {
        if (!coll_gpu_facts_of(op, rank)->has_gpu) {
            return false;
        }
    }
    /* With a cache set too small for the banks, mapping them would cost more than the turns. */
    return op->group->settings.ipc_cache_bytes / (uint64_t)op->plan.size >= terms->bank_bytes;
}

void coll_gpu_try_stripes(coll_gpu_operation_t *op, uint64_t largest_block)
{
    coll_gpu_terms_t *terms = &op->run.terms;

    if (!may_stripe(op)) {
        return;
    }
    uint64_t windows = coll_gpu_max(number_windows(op), 1);
    uint64_t window = terms->bank_bytes / windows / terms->unit * terms->unit;
    uint64_t per_round = window * (uint64_t)op->plan.size;

    if (per_round > 0 && coll_gpu_divide_up(largest_block, per_round) < terms->rounds) {
        terms->striped = true;
        terms->window = window;
        terms->rounds = coll_gpu_divide_up(largest_block, per_round);
        terms->bank_holders = op->plan.size;
    }
}

uint64_t coll_gpu_stripe_address(const coll_gpu_operation_t *op, int rank, int block, uint64_t nth)
{
    int index = op->peer[rank].first_window + block -
                (keeps_block(op, rank) && block > op->call.kept_block);

    return op->peer[nth % (uint64_t)op->plan.size].offset[COLL_GPU_SOURCE] +
           (uint64_t)index * op->run.terms.window;
}

bool coll_gpu_fail_stripes(coll_gpu_operation_t *op, coll_gpu_reason_t failure)
{
    op->run.failure = failure;
    op->run.launched = false;
    return coll_gpu_go(op, coll_gpu_step_exchange);
}
