#include "coll_gpu/plan/plan.h"

#include "coll_gpu/util.h"

void coll_gpu_plan_clear(coll_gpu_plan_t *plan)
{
    plan->moves = plan->refs = plan->messages = 0;
    plan->out_of_memory = plan->mismatched = false;
    plan->open = (coll_gpu_move_t){0};
}

void coll_gpu_plan_release(coll_gpu_plan_t *plan)
{
    free(plan->move);
    free(plan->ref);
    free(plan->message);
}

void coll_gpu_plan_take_all(coll_gpu_plan_t *plan)
{
    for (int rank = 0; rank < plan->size; rank++) {
        plan->partition_of[rank] = 0;
    }
    plan->partition = 0;
    plan->pulling = plan->by_gpu = plan->may_transpose = false;
}

void coll_gpu_plan_add_ref(coll_gpu_plan_t *plan, coll_gpu_ref_t ref, bool writes)
{
    coll_gpu_ref_t *refs = coll_gpu_grow(plan->ref, plan->refs, sizeof *refs, &plan->ref_capacity);

    plan->out_of_memory |= refs == NULL;
    if (refs != NULL) {
        refs[plan->refs++] = ref;
        plan->ref = refs;
        ++*(writes ? &plan->open.targets : &plan->open.sources);
    }
}

void coll_gpu_plan_end_move(coll_gpu_plan_t *plan, coll_gpu_shape_t shape, uint64_t bytes)
{
    coll_gpu_move_t move = plan->open;
    coll_gpu_move_t *moves = NULL;

    if (bytes > 0 && move.targets > 0) {
        moves = coll_gpu_grow(plan->move, plan->moves, sizeof *moves, &plan->move_capacity);
        plan->out_of_memory |= moves == NULL;
    }
    if (moves != NULL) {
        move.shape = shape;
        move.bytes = bytes;
        moves[plan->moves++] = move;
        plan->move = moves;
    } else {
        plan->refs = move.first_ref;
    }
    plan->open = (coll_gpu_move_t){
        .first_ref = plan->refs, .fenced = move.fenced && moves == NULL, .stage = move.stage};
}

void coll_gpu_plan_add_message(coll_gpu_plan_t *plan, coll_gpu_message_t message)
{
    coll_gpu_message_t *messages =
        coll_gpu_grow(plan->message, plan->messages, sizeof *messages, &plan->message_capacity);

    plan->out_of_memory |= messages == NULL;
    if (messages != NULL) {
        messages[plan->messages++] = message;
        plan->message = messages;
    }
}

/* A block of a bank is as long as the source block that it is a sum of. */
static coll_gpu_ref_t with_size(coll_gpu_ref_t ref)
{
    return ref.side == COLL_GPU_STAGING ? COLL_GPU_SOURCE_OF(ref.rank, ref.block) : ref;
}

static void add_block(coll_gpu_plan_t *plan, coll_gpu_ref_t ref, bool writes)
{
    uint64_t bytes = coll_gpu_plan_size(plan, with_size(ref));

    if (plan->refs == plan->open.first_ref) {
        plan->open.bytes = bytes;
    } else if (bytes != plan->open.bytes && !plan->mismatched) {
        plan->mismatched = true;
        plan->mismatch[0] = with_size(plan->ref[plan->open.first_ref]);
        plan->mismatch[1] = with_size(ref);
    }
    coll_gpu_plan_add_ref(plan, ref, writes);
}

void coll_gpu_plan_read(coll_gpu_plan_t *plan, int rank, int block)
{
    add_block(plan, COLL_GPU_SOURCE_OF(rank, block), false);
}

void coll_gpu_plan_read_target(coll_gpu_plan_t *plan, int rank, int block)
{
    add_block(plan, COLL_GPU_TARGET_OF(rank, block), false);
}

void coll_gpu_plan_write(coll_gpu_plan_t *plan, int rank, int block)
{
    add_block(plan, COLL_GPU_TARGET_OF(rank, block), true);
}

void coll_gpu_plan_read_ranks(coll_gpu_plan_t *plan, int first, int end, int block)
{
    for (int rank = first; rank < end; rank++) {
        coll_gpu_plan_read(plan, rank, block);
    }
}

void coll_gpu_plan_write_ranks(coll_gpu_plan_t *plan, int first, int end, int block)
{
    for (int rank = first; rank < end; rank++) {
        coll_gpu_plan_write(plan, rank, block);
    }
}

/* Cuts a move down to the puller's own target, if it has that one, and the sources that make it. */
static bool keep_own_target(coll_gpu_plan_t *plan, coll_gpu_move_t *move)
{
    for (int i = 0; i < move->targets; i++) {
        coll_gpu_ref_t *ref = &plan->ref[move->first_ref];
        coll_gpu_ref_t target = ref[move->sources + i];

        if (coll_gpu_plan_serves(plan, target.rank)) {
            move->sources = move->shape == COLL_GPU_CHAIN ? i + 1 : move->sources;
            if (!plan->reduces) {
                ref[0] = ref[move->sources - 1];
                move->sources = 1;
            }
            ref[move->sources] = target;
            plan->refs = move->first_ref + move->sources + 1;
            move->targets = 1;
            move->shape = COLL_GPU_FAN;
            move->sliced = false;
            return true;
        }
    }
    return false;
}

void coll_gpu_plan_close(coll_gpu_plan_t *plan, coll_gpu_shape_t shape, int executor)
{
    coll_gpu_move_t *move = &plan->open;

    executor = plan->alone ? COLL_GPU_ALONE : executor;
    move->shape = shape;
    move->sliced = executor <= COLL_GPU_SLICED;
    move->spares_root = executor == COLL_GPU_SLICED_AWAY;
    bool ours = plan->pulling ? keep_own_target(plan, move)
                              : executor < 0 || coll_gpu_plan_serves(plan, executor);

    coll_gpu_plan_end_move(plan, move->shape, ours ? move->bytes : 0);
}

void coll_gpu_plan_fence(coll_gpu_plan_t *plan)
{
    plan->open.fenced = true;
}

void coll_gpu_plan_next_stage(coll_gpu_plan_t *plan)
{
    plan->open.stage++;
}

int coll_gpu_plan_leader(const coll_gpu_plan_t *plan, int rank)
{
    int leader = 0;

    while (plan->gpu_of[leader] != plan->gpu_of[rank]) {
        leader++;
    }
    return leader;
}

void coll_gpu_plan_write_same_gpu(coll_gpu_plan_t *plan, int rank, int block)
{
    for (int other = 0; other < plan->size; other++) {
        if (other != rank && plan->gpu_of[other] == plan->gpu_of[rank]) {
            coll_gpu_plan_write(plan, other, block);
        }
    }
}

bool coll_gpu_plan_leads_others(const coll_gpu_plan_t *plan, int rank)
{
    int next = rank + 1;

    while (next < plan->size && plan->gpu_of[next] != plan->gpu_of[rank]) {
        next++;
    }
    return next < plan->size && coll_gpu_plan_leads(plan, rank);
}

static void sum_within_gpu(coll_gpu_plan_t *plan, coll_gpu_ref_t sum)
{
    for (int rank = sum.rank; rank < plan->size; rank++) {
        if (plan->gpu_of[rank] == plan->gpu_of[sum.rank]) {
            coll_gpu_plan_read(plan, rank, sum.block);
        }
    }
    add_block(plan, sum, true);
    coll_gpu_plan_close(plan, COLL_GPU_FAN, sum.rank);
}

void coll_gpu_plan_sum_within_gpus(coll_gpu_plan_t *plan, int blocks, int space)
{
    if (!plan->by_gpu) {
        return;
    }
    for (int rank = 0; rank < plan->size; rank++) {
        bool keeps_sum = coll_gpu_plan_leads_others(plan, rank);

        for (int block = 0; keeps_sum && block < blocks; block++) {
            sum_within_gpu(plan, (coll_gpu_ref_t){rank, space, block, 0});
        }
    }
    coll_gpu_plan_next_stage(plan);
}

void coll_gpu_plan_read_sums(coll_gpu_plan_t *plan, int block, int space)
{
    for (int rank = 0; rank < plan->size; rank++) {
        if (plan->by_gpu && coll_gpu_plan_leads_others(plan, rank)) {
            add_block(plan, (coll_gpu_ref_t){rank, space, block, 0}, false);
        } else if (!plan->by_gpu || coll_gpu_plan_leads(plan, rank)) {
            coll_gpu_plan_read(plan, rank, block);
        }
    }
}

/* An alltoall has a copy for each pair of ranks, so the usual case is spelled out. */
void coll_gpu_plan_copy(coll_gpu_plan_t *plan, int from, int from_block, int to, int to_block,
                        int executor)
{
    coll_gpu_ref_t source = COLL_GPU_SOURCE_OF(from, from_block);
    coll_gpu_ref_t target = COLL_GPU_TARGET_OF(to, to_block);
    uint64_t bytes = coll_gpu_plan_size(plan, source);

    if (!plan->pulling && (plan->alone || coll_gpu_plan_serves(plan, executor)) && bytes > 0 &&
        bytes == coll_gpu_plan_size(plan, target) && plan->refs + 2 <= plan->ref_capacity &&
        plan->moves < plan->move_capacity) {
        plan->move[plan->moves++] = (coll_gpu_move_t){.shape = COLL_GPU_FAN,
                                                      .fenced = plan->open.fenced,
                                                      .stage = plan->open.stage,
                                                      .bytes = bytes,
                                                      .first_ref = plan->refs,
                                                      .sources = 1,
                                                      .targets = 1};
        plan->ref[plan->refs++] = source;
        plan->ref[plan->refs++] = target;
        plan->open = (coll_gpu_move_t){.first_ref = plan->refs, .stage = plan->open.stage};
        return;
    }
    add_block(plan, source, false);
    add_block(plan, target, true);
    coll_gpu_plan_close(plan, COLL_GPU_FAN, executor);
}

static bool is_row_of_words(const coll_gpu_buffer_layout_t *layout, int side, uint64_t bytes)
{
    const coll_gpu_block_t *block = coll_gpu_buffer_layout_block(layout, side, 0);

    return layout->side[side].uniform && layout->side[side].step == (int64_t)bytes &&
           block->bytes == bytes && coll_gpu_pattern_is_contiguous(&block->pattern) &&
           (block->address | bytes) % COLL_GPU_WIDEST == 0;
}

bool coll_gpu_plan_transpose(coll_gpu_plan_t *plan)
{
    uint64_t bytes = coll_gpu_buffer_layout_size(plan->layout[0], COLL_GPU_SOURCE, 0);

    for (int rank = 0; rank < plan->size; rank++) {
        const coll_gpu_buffer_layout_t *layout = plan->layout[rank];

        if (!plan->may_transpose || layout->in_place ||
            !is_row_of_words(layout, COLL_GPU_SOURCE, bytes) ||
            !is_row_of_words(layout, COLL_GPU_TARGET, bytes)) {
            return false;
        }
    }
    coll_gpu_plan_read_ranks(plan, 0, plan->size, 0);
    coll_gpu_plan_write_ranks(plan, 0, plan->size, 0);
    coll_gpu_plan_close(plan, COLL_GPU_TRANSPOSE, COLL_GPU_ALONE);
    return true;
}

bool coll_gpu_plan_any_in_place(const coll_gpu_plan_t *plan)
{
    for (int rank = 0; rank < plan->size; rank++) {
        if (plan->layout[rank]->in_place) {
            return true;
        }
    }
    return false;
}
