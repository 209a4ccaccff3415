/*
 * The executor's work: it builds its share's plan, maps the memory that the plan names, and puts
 * each round of the plan on the GPU.
 */
#include "coll_gpu/operation/operation.h"

#include <inttypes.h>

static coll_gpu_reason_t explain_mismatch(const coll_gpu_operation_t *op)
{
    static const char *const verbs[COLL_GPU_SIDES] = {"sends", "receives"};
    const coll_gpu_ref_t *ref = op->plan.mismatch;

    coll_gpu_complain(op,
                      "rank %d %s %" PRIu64 " bytes where rank %d %s %" PRIu64
                      ". Their counts and datatypes must give the same size.",
                      ref[0].rank, verbs[ref[0].side], coll_gpu_plan_size(&op->plan, ref[0]),
                      ref[1].rank, verbs[ref[1].side], coll_gpu_plan_size(&op->plan, ref[1]));
    return COLL_GPU_MISMATCHED_SIZES;
}

static coll_gpu_reason_t build_plan(coll_gpu_operation_t *op)
{
    coll_gpu_plan_clear(&op->plan);
    op->algorithm->plan(&op->plan);
    if (op->plan.out_of_memory) {
        return COLL_GPU_OUT_OF_MEMORY;
    }
    return op->plan.mismatched ? explain_mismatch(op) : COLL_GPU_NO_REASON;
}

static bool is_banked(const coll_gpu_operation_t *op, int rank, int side)
{
    const coll_gpu_terms_t *terms = &op->run.terms;

    return terms->banked && coll_gpu_windows(terms, coll_gpu_facts_of(op, rank), side) > 0;
}

/* A host bank's address for whoever runs the plan: the CPU or the GPU. */
static uint64_t reach_host_bank(const coll_gpu_operation_t *op, coll_gpu_region_t *region)
{
    if (region == NULL) {
        return 0;
    }
    return coll_gpu_runs(op, COLL_GPU_ON_HOST) ? (uintptr_t)region->base
                                               : coll_gpu_region_pin(region);
}

static CUresult reach(coll_gpu_operation_t *op, int rank, int side)
{
    const coll_gpu_post_t *post = coll_gpu_seat_post_of(&op->seat, rank);
    bool banked = is_banked(op, rank, side);
    bool own = rank == op->group->members.rank;
    coll_gpu_peer_t *peer = &op->peer[rank];

    peer->reached[side] = true;
    if (banked && op->run.terms.host_banks) {
        peer->offset[side] = reach_host_bank(op, own ? &op->run.bank->region
                                                     : coll_gpu_bank_reach_host(&post->bank));
        return peer->offset[side] != 0 ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
    }
    if (own) {
        peer->offset[side] = banked ? op->run.bank_address : 0;
        return CUDA_SUCCESS;
    }

    const coll_gpu_export_t *exported = banked ? &post->bank : &post->exported[side];
    unsigned flags = (op->starting ? 0 : COLL_GPU_MAY_CLOSE) |
                     (coll_gpu_policy_of(op).strategy == COLL_GPU_ENGINE ? COLL_GPU_FOR_ENGINE : 0);
    CUresult result = coll_gpu_ipc_map(op->context, exported, flags, &peer->mapping[side]);
    if (result == CUDA_SUCCESS) {
        peer->offset[side] =
            coll_gpu_ipc_address(peer->mapping[side], banked ? exported->allocation.base : 0);
    }
    return result;
}

static coll_gpu_reason_t map_peers(coll_gpu_operation_t *op)
{
    CUresult result = CUDA_SUCCESS;

    for (size_t i = 0; i < op->plan.refs && result == CUDA_SUCCESS; i++) {
        coll_gpu_ref_t ref = op->plan.ref[i];

        if (!op->peer[ref.rank].reached[ref.side]) {
            result = reach(op, ref.rank, ref.side);
        }
    }
    return result == CUDA_SUCCESS ? COLL_GPU_NO_REASON
                                  : coll_gpu_driver_refusal(result, COLL_GPU_NO_IPC);
}

/* Asks for the posts' cache lines all at once; each would otherwise be a wait of its own. */
static void find_parties(coll_gpu_operation_t *op)
{
    __builtin_prefetch(&coll_gpu_seat_share(&op->seat, op->plan.share)->done);
    for (int rank = 0; rank < op->plan.size; rank++) {
        coll_gpu_post_t *post = coll_gpu_seat_post_of(&op->seat, rank);
        const char *end =
            (const char *)coll_gpu_post_party(post) + coll_gpu_party_bytes(op->party->rows);

        op->plan.party[rank] = coll_gpu_post_party(post);
        for (const char *line = (const char *)post->exported; line < end;
             line += COLL_GPU_CACHE_LINE) {
            __builtin_prefetch(line);
        }
    }
}

static coll_gpu_reason_t prepare(coll_gpu_operation_t *op)
{
    if (!coll_gpu_go_inside(op)) {
        return COLL_GPU_STOPPED;
    }
    find_parties(op);

    /* A puller with no bytes has no context, and will have no moves. */
    coll_gpu_reason_t refusal = op->context != NULL ? coll_gpu_warm_up(op) : COLL_GPU_NO_REASON;
    if (refusal != COLL_GPU_NO_REASON || op->planned) {
        return refusal;
    }
    op->planned = true;
    refusal = build_plan(op);
    if (refusal == COLL_GPU_NO_REASON) {
        refusal = map_peers(op);
    }
    if (refusal != COLL_GPU_NO_REASON) {
        coll_gpu_executor_release(op);
    }
    return refusal;
}

coll_gpu_reason_t coll_gpu_executor_prepare(coll_gpu_operation_t *op)
{
    if (!op->run.prepared) {
        op->run.refusal = prepare(op);
        op->run.prepared = !(op->starting && op->run.refusal == COLL_GPU_NO_IPC);
    }
    return op->run.prepared ? op->run.refusal : COLL_GPU_NO_REASON;
}

bool coll_gpu_executor_commit(const coll_gpu_operation_t *op)
{
    coll_gpu_stamp_t *own = &coll_gpu_seat_share(&op->seat, op->plan.share)->mapped;

    if (op->run.terms.shares == 1) {
        return true;
    }
    if (!coll_gpu_seat_sees(&op->seat, own, 0)) {
        atomic_store_explicit(own, coll_gpu_seat_stamp(&op->seat, 0), memory_order_release);
    }
    for (int share = 0; share < op->run.terms.shares; share++) {
        if (!coll_gpu_seat_sees(&op->seat, &coll_gpu_seat_share(&op->seat, share)->mapped, 0)) {
            return false;
        }
    }
    return true;
}

void coll_gpu_executor_release(coll_gpu_operation_t *op)
{
    for (int rank = 0; op->planned && rank < op->plan.size; rank++) {
        for (int side = 0; side < COLL_GPU_SIDES; side++) {
            coll_gpu_peer_t *peer = &op->peer[rank];

            if (peer->mapping[side] != NULL) {
                coll_gpu_ipc_release(peer->mapping[side]);
            }
            peer->mapping[side] = NULL;
            peer->reached[side] = false;
        }
    }
    op->planned = false;
}

static inline coll_gpu_operand_t in_place(const coll_gpu_operation_t *op, coll_gpu_ref_t ref,
                                          uint64_t offset, uint64_t skip)
{
    const coll_gpu_party_t *party = op->plan.party[ref.rank];

    return coll_gpu_operand(coll_gpu_party_address(party, ref.side, ref.block) + offset, skip,
                            &coll_gpu_party_block(party, ref.side, ref.block)->pattern);
}

/* A bank holds only this round's windows of a block. */
static coll_gpu_operand_t in_bank(const coll_gpu_operation_t *op, coll_gpu_ref_t ref,
                                  uint64_t offset, uint64_t skip)
{
    const coll_gpu_terms_t *terms = &op->run.terms;

    if (coll_gpu_skips_bank(op, ref.side, ref.block) && ref.rank == op->group->members.rank) {
        return in_place(op, ref, 0, skip);
    }
    offset += coll_gpu_window_offset(terms, coll_gpu_facts_of(op, ref.rank), ref.side, ref.block);
    return (coll_gpu_operand_t){offset, skip - op->run.round * terms->window, NULL};
}

/* `skip` counts from the start of the block. */
static inline coll_gpu_operand_t resolve(const coll_gpu_operation_t *op, coll_gpu_ref_t ref,
                                         uint64_t skip)
{
    uint64_t offset = op->peer[ref.rank].offset[ref.side];

    return is_banked(op, ref.rank, ref.side) ? in_bank(op, ref, offset, skip)
                                             : in_place(op, ref, offset, skip);
}

/* In place, a rank's own block is where it belongs already. */
static void add_copy(coll_gpu_operation_t *op, const coll_gpu_ref_t *ref, uint64_t start,
                     uint64_t bytes)
{
    coll_gpu_operand_t source = resolve(op, ref[0], start);
    coll_gpu_operand_t target = resolve(op, ref[1], start);

    if (source.address != target.address) {
        coll_gpu_launch_copy(&op->launch, &source, &target, bytes);
    }
}

static __attribute__((noinline)) void
add_wide_move(coll_gpu_operation_t *op, const coll_gpu_move_t *move, uint64_t start, uint64_t bytes)
{
    const coll_gpu_ref_t *ref = &op->plan.ref[move->first_ref];
    coll_gpu_operand_t source[COLL_GPU_MAX_FAN];
    coll_gpu_operand_t target[COLL_GPU_MAX_FAN];
    coll_gpu_transfer_t transfer = {move->shape, bytes, move->sources, 0, source, target};

    for (int i = 0; i < move->sources; i++) {
        source[i] = resolve(op, *ref++, start);
    }
    for (int i = 0; i < move->targets; i++) {
        target[transfer.targets] = resolve(op, *ref++, start);
        transfer.targets +=
            move->sources != 1 || target[transfer.targets].address != source[0].address;
    }
    if (coll_gpu_runs(op, COLL_GPU_ON_HOST)) {
        coll_gpu_reduce_on_host(op, &transfer);
    } else if (transfer.targets > 0) {
        coll_gpu_launch_add(&op->launch, &transfer);
    }
}

static void add_move(coll_gpu_operation_t *op, const coll_gpu_move_t *move)
{
    const coll_gpu_terms_t *terms = &op->run.terms;
    uint64_t start = op->plan.by_gpu ? 0 : op->run.round * terms->window;
    uint64_t end = coll_gpu_min(start + terms->window, move->bytes);

    if (op->plan.by_gpu && move->stage != op->run.round) {
        return;
    }
    if (move->fenced) {
        coll_gpu_launch_fence(&op->launch);
    }
    if (move->sliced && terms->shares > 1) {
        int own = coll_gpu_plan_slice(&op->plan, move, terms->shares);
        uint64_t slice = coll_gpu_round_up(
            coll_gpu_divide_up(terms->window, coll_gpu_plan_slices(move, terms->shares)),
            terms->unit);

        start = own >= 0 ? start + (uint64_t)own * slice : end;
        end = coll_gpu_min(end, start + slice);
    }
    if (start < end && move->sources + move->targets == 2) {
        add_copy(op, &op->plan.ref[move->first_ref], start, end - start);
    } else if (start < end) {
        add_wide_move(op, move, start, end - start);
    }
}

static void encode_round(coll_gpu_operation_t *op)
{
    coll_gpu_launch_t *launch = &op->launch;

    coll_gpu_begin_round(op, launch, coll_gpu_kernel_arithmetic(op));
    launch->held = op->run.role != COLL_GPU_EXECUTOR;
    launch->spans_gpus = op->run.terms.spans_gpus;
    if (op->run.terms.pulling) {
        coll_gpu_draw_on_banks(op, launch);
    }
    for (size_t i = 0; i < op->plan.moves; i++) {
        add_move(op, &op->plan.move[i]);
    }
}

void coll_gpu_executor_rehearse(coll_gpu_operation_t *op)
{
    if (!op->run.rehearsed) {
        op->run.rehearsed = true;
        encode_round(op);
    }
}

CUresult coll_gpu_executor_launch(coll_gpu_operation_t *op)
{
    if (!op->run.rehearsed || op->launch.result != CUDA_SUCCESS) {
        encode_round(op);
    }
    op->run.rehearsed = false;
    op->launch.held = false;

    coll_gpu_share_t *share = coll_gpu_seat_share(&op->seat, op->plan.share);
    coll_gpu_policy_t policy = coll_gpu_launch_policy(&op->launch);

    coll_gpu_share_tell(&share->strategy, policy.strategy);
    coll_gpu_share_tell(&share->mapping, policy.mapping);
    coll_gpu_foretell_shedding(op, share);
    atomic_thread_fence(memory_order_release); /* before the GPU's release of the flag */
    return coll_gpu_launch_round(op, &op->launch, &share->done);
}

void coll_gpu_note_policy(coll_gpu_operation_t *op, int share)
{
    coll_gpu_share_t *told = coll_gpu_seat_share(&op->seat, share);

    op->run.outcome.policy.strategy = atomic_load_explicit(&told->strategy, memory_order_relaxed);
    op->run.outcome.policy.mapping = atomic_load_explicit(&told->mapping, memory_order_relaxed);
}
