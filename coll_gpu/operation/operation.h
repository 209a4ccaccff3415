/*
 * An operation is one collective call as a state machine. Blocking, nonblocking and persistent
 * calls all run it. Its state is the step that it will take next:
 *
 *     announce -> meet -> exchange                                        zero-copy
 *                      -> hold_bank -> (copy -> exchange)* -> copy        banked
 *                      -> invite -> prepare_stock                         a persistent call's init
 *              -> serve or await_root                                     pairwise
 *              -> cross -> post -> load -> vote -> carry                  across nodes
 *     any of these, before a byte is written -> [await_leavers ->] stage -> call_stock -> stage_out
 *     any of these, until it has sent messages -> stop
 *
 * A step never waits: it returns false if it can do nothing yet. It runs under the engine's lock,
 * with the operation's context current. state.h has the data; the functions follow here, by file.
 */
#ifndef COLL_GPU_OPERATION_H
#define COLL_GPU_OPERATION_H

#include "coll_gpu/operation/state.h"
#include "coll_gpu/selection.h"

/* storage.c */
/* NULL if memory runs out. */
coll_gpu_operation_t *coll_gpu_operation_create(coll_gpu_group_t *group,
                                                const coll_gpu_call_t *call,
                                                const coll_gpu_memory_t *memory);
void coll_gpu_operation_recycle(coll_gpu_operation_t *op);
void coll_gpu_operation_free_spares(void);

/* operation.c */
/* Begins a run, or a persistent call's init. */
void coll_gpu_operation_begin(coll_gpu_operation_t *op);
/* Takes steps until one must wait. */
void coll_gpu_operation_advance(coll_gpu_operation_t *op);

coll_gpu_step_fn coll_gpu_step_begin;

/* Counts a call that has succeeded. `algorithm` is the one that the ranks agreed on, if any. */
void coll_gpu_account(coll_gpu_group_t *group, const coll_gpu_ticket_t *ticket,
                      const coll_gpu_memory_t *memory, const coll_gpu_outcome_t *outcome,
                      const coll_gpu_algorithm_t *algorithm);

/* For steps, which return their result. */
static inline bool coll_gpu_go(coll_gpu_operation_t *op, coll_gpu_step_fn *step)
{
    op->step = step;
    return true;
}
bool coll_gpu_finish(coll_gpu_operation_t *op, int error);
int coll_gpu_error_of(coll_gpu_reason_t failure);
/* Leaves the meeting, to stage or to fail, as the reason says. The other ranks do likewise. */
bool coll_gpu_give_up(coll_gpu_operation_t *op, coll_gpu_reason_t reason);
/* The same, for a reason that the other ranks must be told. */
bool coll_gpu_call_off(coll_gpu_operation_t *op, coll_gpu_reason_t reason);
void coll_gpu_leave_line(coll_gpu_operation_t *op);
#define coll_gpu_complain(op, ...) coll_gpu_complain_of((op)->group->comm, &(op)->call, __VA_ARGS__)
/* Complains, and returns COLL_GPU_CUDA_FAILED. */
coll_gpu_reason_t coll_gpu_cuda_failed(const coll_gpu_operation_t *op, const char *doing,
                                       CUresult result);

/* stop.c */
/* Takes the next step, or begins to stop. */
coll_gpu_step_fn coll_gpu_take_step;
const coll_gpu_door_t *coll_gpu_door_of(const coll_gpu_operation_t *op);
/* Precedes any touch of a peer's memory, and lasts for the run. False if the group has stopped. */
bool coll_gpu_go_inside(coll_gpu_operation_t *op);
void coll_gpu_go_outside(coll_gpu_operation_t *op);
/* Once the group has stopped and its own work has ended: whether no peer can touch its buffers. */
bool coll_gpu_all_are_outside(coll_gpu_operation_t *op);

/* describe.c: what this rank alone knows. */
coll_gpu_reason_t coll_gpu_find_obstacle(const coll_gpu_settings_t *settings,
                                         const coll_gpu_call_t *call,
                                         const coll_gpu_memory_t *memory);
void coll_gpu_describe(coll_gpu_operation_t *op);

/* A pairwise call's receiver never passes, since others may have been served: the root decides. */
static inline bool coll_gpu_follows_root(const coll_gpu_group_t *group, const coll_gpu_call_t *call,
                                         const coll_gpu_memory_t *memory)
{
    return call->collective->senders == COLL_GPU_FROM_ROOT && coll_gpu_call_meets(call) &&
           !coll_gpu_call_is_root(call) &&
           coll_gpu_select(&group->settings, call->collective, coll_gpu_block_bytes(call, memory))
                   ->schedule == COLL_GPU_PAIRWISE;
}

/* Whether the order of the call's arithmetic matters, and the user has asked for a fixed one. */
static inline bool coll_gpu_must_reproduce(const coll_gpu_settings_t *settings,
                                           const coll_gpu_call_t *call)
{
    coll_gpu_element_t element = call->arithmetic.element;

    return settings->reproducible &&
           (call->arithmetic.op == COLL_GPU_SUM || call->arithmetic.op == COLL_GPU_PROD) &&
           (coll_gpu_element_is_floating(element) || element == COLL_GPU_UNSUPPORTED_ELEMENT);
}

static inline bool coll_gpu_runs(const coll_gpu_operation_t *op, coll_gpu_schedule_t schedule)
{
    return op->algorithm != NULL && op->algorithm->schedule == schedule;
}

/* A persistent call's init meets all ranks, whatever the schedule of its runs. */
static inline bool coll_gpu_meets_pairwise(const coll_gpu_operation_t *op)
{
    return coll_gpu_runs(op, COLL_GPU_PAIRWISE) && !op->preparing;
}

/* Where the host reduces, the GPU only copies bytes. */
static inline coll_gpu_arithmetic_t coll_gpu_kernel_arithmetic(const coll_gpu_operation_t *op)
{
    return coll_gpu_runs(op, COLL_GPU_ON_HOST) ? (coll_gpu_arithmetic_t){0} : op->call.arithmetic;
}

static inline coll_gpu_policy_t coll_gpu_policy_of(const coll_gpu_operation_t *op)
{
    return coll_gpu_select_policy(&op->group->settings, op->algorithm->bin);
}

/* preload.c */
/* The context is current. Does nothing the second time. */
void coll_gpu_preload(coll_gpu_context_t *context, const coll_gpu_settings_t *settings);
void coll_gpu_preload_current(const coll_gpu_settings_t *settings);

/* streams.c */
/* CUDA_ERROR_NOT_READY until the work that was on the default stream at the first poll is done. */
CUresult coll_gpu_poll_default_stream(coll_gpu_operation_t *op);
/* Records the run's event. */
CUresult coll_gpu_mark_stream(coll_gpu_operation_t *op, CUstream stream);
void coll_gpu_return_event(coll_gpu_context_t *context, CUevent *event);
void coll_gpu_release_event(coll_gpu_operation_t *op);
/*
 * Begins a launch. If the default stream is not known to have drained, the launch waits for it on
 * the GPU: for the run's event if there is one, or else by going on the blocking stream.
 */
void coll_gpu_begin_round(coll_gpu_operation_t *op, coll_gpu_launch_t *launch,
                          coll_gpu_arithmetic_t arithmetic);

/* Ends a launch, so that the word will get this round's stamp. */
CUresult coll_gpu_launch_round(coll_gpu_operation_t *op, coll_gpu_launch_t *launch,
                               coll_gpu_stamp_t *word);
/* Called until the word has its stamp. Returns a fault of the work that was launched. */
CUresult coll_gpu_watch_round(coll_gpu_operation_t *op, coll_gpu_stamp_t *word);
bool coll_gpu_launch_is_running(coll_gpu_operation_t *op);
/* Loads the kernels and pins the meeting. */
coll_gpu_reason_t coll_gpu_warm_up(coll_gpu_operation_t *op);
/* Whether it can launch without loading, pinning or uploading, which may wait for the GPU. */
bool coll_gpu_is_warm(const coll_gpu_operation_t *op);

/* meet.c */
coll_gpu_step_fn coll_gpu_step_announce;

/* terms.c */
/* Returns why the ranks cannot go on together. `*any_gpu` says whether any has device memory. */
coll_gpu_reason_t coll_gpu_check_posts(const coll_gpu_operation_t *op, bool *any_gpu);
/* Says how this rank's call differs from that rank's, if it does. */
void coll_gpu_explain_signature(const coll_gpu_operation_t *op, int rank);
coll_gpu_reason_t coll_gpu_settle_terms(coll_gpu_operation_t *op);

/* A bank is cut into equal windows: one for each banked source block, then for each target. */
static inline int coll_gpu_windows(const coll_gpu_terms_t *terms, const coll_gpu_facts_t *facts,
                                   int side)
{
    return side == COLL_GPU_TARGET && terms->pulling ? 0 : facts->banked_blocks[side];
}

/* A block that a puller sends only to itself does not go through its bank. */
static inline bool coll_gpu_skips_bank(const coll_gpu_operation_t *op, int side, int block)
{
    return op->run.terms.pulling && side == COLL_GPU_SOURCE &&
           coll_gpu_call_keeps_block(&op->call) && block == op->call.kept_block;
}

static inline uint64_t coll_gpu_window_offset(const coll_gpu_terms_t *terms,
                                              const coll_gpu_facts_t *facts, int side, int block)
{
    int before = side == COLL_GPU_TARGET ? coll_gpu_windows(terms, facts, COLL_GPU_SOURCE) : 0;

    return (uint64_t)(before + block) * terms->window;
}

static inline int coll_gpu_all_windows(const coll_gpu_terms_t *terms, const coll_gpu_facts_t *facts)
{
    return coll_gpu_windows(terms, facts, COLL_GPU_SOURCE) +
           coll_gpu_windows(terms, facts, COLL_GPU_TARGET);
}

static inline const coll_gpu_facts_t *coll_gpu_facts_of(const coll_gpu_operation_t *op, int rank)
{
    return &coll_gpu_seat_post_of(&op->seat, rank)->facts;
}

static inline void coll_gpu_note_post(coll_gpu_operation_t *op, int rank)
{
    coll_gpu_note_arrival(&op->run.ticket.times,
                          coll_gpu_seat_post_of(&op->seat, rank)->arrived_at);
}

/* exchange.c */
coll_gpu_step_fn coll_gpu_step_exchange;

/* election.c */
void coll_gpu_try_to_lead(coll_gpu_operation_t *op);
/* These settle a candidate's role, if that is possible yet. A leader may find a refusal. */
coll_gpu_reason_t coll_gpu_lead(coll_gpu_operation_t *op);
void coll_gpu_elect(coll_gpu_operation_t *op);
/* Notes who executed, and whether anyone was late, for the next call's election. */
void coll_gpu_remember_election(const coll_gpu_operation_t *op);
/* The last step of a call that an executor ran. */
coll_gpu_step_fn coll_gpu_step_depart;
/* Says that this rank is ready, if it is. Returns a fault of the default stream. */
CUresult coll_gpu_offer_ready(coll_gpu_operation_t *op);

/* executor.c */
/* Does nothing once `run.prepared` is set, which a start may have to leave for later. */
coll_gpu_reason_t coll_gpu_executor_prepare(coll_gpu_operation_t *op);
/* Says that this executor can no longer refuse. Returns whether all executors have said so. */
bool coll_gpu_executor_commit(const coll_gpu_operation_t *op);
/* Encodes the round ahead of its launch, which may never come. */
void coll_gpu_executor_rehearse(coll_gpu_operation_t *op);
CUresult coll_gpu_executor_launch(coll_gpu_operation_t *op);
void coll_gpu_executor_release(coll_gpu_operation_t *op);
/* Notes for the report the policy that a share's executor used. The share is done. */
void coll_gpu_note_policy(coll_gpu_operation_t *op, int share);

/* Other ranks poll a share's line, so even a store that changes nothing would delay a launch. */
static inline void coll_gpu_share_tell(_Atomic uint8_t *field, uint8_t value)
{
    if (atomic_load_explicit(field, memory_order_relaxed) != value) {
        atomic_store_explicit(field, value, memory_order_relaxed);
    }
}

/* shedding.c */
/* The executor's, before its launch. */
void coll_gpu_foretell_shedding(coll_gpu_operation_t *op, coll_gpu_share_t *share);
/* The executor's, once the last round is done. Call it until it is true. */
bool coll_gpu_shed(coll_gpu_operation_t *op, coll_gpu_share_t *share);
/* The owners', once the last round is done. */
bool coll_gpu_has_shed(const coll_gpu_operation_t *op, coll_gpu_share_t *share);

/* on_host.c */
/* Folds the sources, which it overwrites, into the targets. The addresses are the host's. */
void coll_gpu_reduce_on_host(const coll_gpu_operation_t *op, const coll_gpu_transfer_t *transfer);

/* serve.c and receive.c: the two ends of a pairwise call. */
coll_gpu_step_fn coll_gpu_step_open_service, coll_gpu_step_await_root;

/* banked.c */
coll_gpu_step_fn coll_gpu_step_hold_bank, coll_gpu_step_copy;
/* Sets a launch up for copies from banks into this rank's buffer. */
void coll_gpu_draw_on_banks(const coll_gpu_operation_t *op, coll_gpu_launch_t *launch);

/* ballot.c */
/* Whether the ranks vote on running the call across their nodes. It is the same on all of them. */
bool coll_gpu_may_cross(const coll_gpu_group_t *group, const coll_gpu_call_t *call,
                        const coll_gpu_memory_t *memory);
void coll_gpu_cast_ballot(coll_gpu_operation_t *op, coll_gpu_reason_t refusal);
/* Why the vote has gone against the GPUs, alike on all ranks. */
coll_gpu_reason_t coll_gpu_count_ballots(coll_gpu_operation_t *op);

/* across.c */
coll_gpu_step_fn coll_gpu_step_cross;
/* Gives back what the operation has taken, if it is one across nodes. */
void coll_gpu_stop_crossing(coll_gpu_operation_t *op);
/* NULL if memory runs out. */
coll_gpu_network_t *coll_gpu_find_network(coll_gpu_operation_t *op);
/* Complains if the carrier has failed, and returns its error. */
int coll_gpu_explain_carrier(const coll_gpu_operation_t *op);

/* Nonblocking calls use their network one after another, in their order. */
static inline bool coll_gpu_has_network_turn(const coll_gpu_operation_t *op)
{
    return !op->starting &&
           (op->call.form != COLL_GPU_NONBLOCKING || TAILQ_FIRST(&op->group->in_line) == op);
}

/* ordered.c */
/* Whether the host's part of the call is ours, not the stock component's. Alike on all ranks. */
bool coll_gpu_needs_order(const coll_gpu_group_t *group, const coll_gpu_call_t *call);
coll_gpu_step_fn coll_gpu_step_order;

/* persistent.c */
coll_gpu_step_fn coll_gpu_step_invite, coll_gpu_step_prepare_stock;
void coll_gpu_prepare_invitation(coll_gpu_operation_t *op, coll_gpu_post_t *post);

/* stock.c */
coll_gpu_step_fn coll_gpu_step_stage, coll_gpu_step_call_stock;
int coll_gpu_prepare_staging(coll_gpu_operation_t *op);
/* As coll_gpu_staging_copy. CUDA_ERROR_NOT_READY until that is done. */
CUresult coll_gpu_stage_side(coll_gpu_operation_t *op, coll_gpu_staging_t *staging, int side);
/* Ends a call whose result is in the host copy of its target, if it has one. */
bool coll_gpu_host_part_done(coll_gpu_operation_t *op, int error);

/* alarm.c */
coll_gpu_step_fn coll_gpu_step_raise_alarm;

/* verify.c */
coll_gpu_step_fn coll_gpu_step_keep_source, coll_gpu_step_verify;
/* Whether another stock call follows the one that is about to be made; and what follows each. */
bool coll_gpu_verify_wants_more(const coll_gpu_operation_t *op);
bool coll_gpu_verify_pass(coll_gpu_operation_t *op, int error);
void coll_gpu_forget_evidence(coll_gpu_operation_t *op);

#endif
