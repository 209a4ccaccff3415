#include "tests/unit/interpreter.h"

#include "coll_gpu/util.h"
#include "tests/mpi/random.h"
#include "tests/unit/expect.h"

#include <string.h>

static const model_t *model;
static cell_t *memory[MAX_RANKS];
static cell_t *staging[MAX_RANKS];
static uint64_t staging_bytes;

/* It ticks for each byte of each move. The rest say when the current one of their kind began. */
static struct {
    uint32_t now;
    uint32_t stage;
    uint32_t executor;
    uint32_t fence;
    uint32_t receives; /* were posted */
} ticks;

/* Neither commutative nor associative, so only one tree comes out right. */
static uint32_t fold(uint32_t left, uint32_t right)
{
    return (uint32_t)random_at(left, right);
}

static uint32_t first_value(int rank, uint64_t address)
{
    return (uint32_t)random_at(rank, address);
}

static cell_t *allocate(uint64_t cells)
{
    cell_t *first = calloc(coll_gpu_max(cells, 1), sizeof *first);

    EXPECT(first != NULL);
    return first;
}

void interpreter_open(const model_t *subject, uint64_t bytes_of_staging)
{
    model = subject;
    staging_bytes = bytes_of_staging;
    ticks.now = 0;
    for (int rank = 0; rank < model->size; rank++) {
        memory[rank] = allocate(model->space);
        staging[rank] = allocate(staging_bytes);
        for (uint64_t address = 0; address < model->space; address++) {
            memory[rank][address].value = first_value(rank, address);
        }
    }
}

void interpreter_close(void)
{
    for (int rank = 0; rank < model->size; rank++) {
        free(memory[rank]);
        free(staging[rank]);
    }
}

static cell_t *find_cells(coll_gpu_ref_t ref, uint64_t bytes)
{
    EXPECT(ref.rank >= 0 && ref.rank < model->size);
    if (ref.side == COLL_GPU_STAGING) {
        EXPECT(ref.block == 0 && bytes <= staging_bytes && ref.offset <= staging_bytes - bytes);
        return staging[ref.rank] + ref.offset;
    }
    const coll_gpu_buffer_layout_t *layout = model->layout[ref.rank];
    uint64_t size = coll_gpu_buffer_layout_size(layout, ref.side, ref.block);

    EXPECT(bytes <= size && ref.offset <= size - bytes);
    return memory[ref.rank] + coll_gpu_buffer_layout_address(layout, ref.side, ref.block) +
           ref.offset;
}

const cell_t *interpreter_cells(coll_gpu_ref_t ref, uint64_t bytes)
{
    return find_cells(ref, bytes);
}

static cell_t *resolve(const executor_t *executor, coll_gpu_ref_t ref, uint64_t bytes)
{
    ref.rank = executor->rank_of != NULL ? executor->rank_of[ref.rank] : ref.rank;
    return find_cells(ref, bytes);
}

void interpreter_clear_staging(int rank)
{
    memset(staging[rank], 0, staging_bytes * sizeof(cell_t));
}

/* Whether an access at that time comes before the present one, in every order. */
static bool is_ordered(uint32_t time)
{
    return time <= ticks.stage || (time > ticks.executor && time <= ticks.fence) ||
           time == ticks.now;
}

static uint32_t load(cell_t *cell, bool from_staging)
{
    EXPECT(is_ordered(cell->written_at));
    EXPECT(!from_staging || cell->writes > 0);
    /* A read that may come later is the one that a write could overtake. */
    cell->read_at = is_ordered(cell->read_at) ? ticks.now : cell->read_at;
    cell->reads += cell->reads < UINT8_MAX;
    return cell->value;
}

static void store(cell_t *cell, uint32_t value, const executor_t *executor)
{
    EXPECT(is_ordered(cell->written_at) && is_ordered(cell->read_at) && !cell->in_message);
    cell->value = value;
    cell->written_at = ticks.now;
    cell->writes += cell->writes < UINT8_MAX;
    cell->writer = (uint8_t)executor->id;
}

/* `ref` has the sources, then the targets. */
static void run_move(const executor_t *executor, const coll_gpu_move_t *move,
                     const coll_gpu_ref_t *ref)
{
    const int sources = move->sources;
    const int targets = move->targets;
    const bool chain = move->shape == COLL_GPU_CHAIN;
    const bool reduces = model->subject.family >= ALLREDUCE;
    cell_t *source[MAX_RANKS];
    cell_t *target[MAX_RANKS + 1];

    EXPECT(sources > 0 && sources <= MAX_RANKS && targets > 0 && targets <= MAX_RANKS + 1);
    EXPECT(chain ? sources == targets : reduces || sources == 1);
    for (int i = 0; i < sources; i++) {
        source[i] = resolve(executor, ref[i], move->bytes);
    }
    for (int i = 0; i < targets; i++) {
        target[i] = resolve(executor, ref[sources + i], move->bytes);
    }
    for (uint64_t byte = 0; byte < move->bytes; byte++) {
        uint32_t total = 0;
        int written = 0;

        ticks.now++;
        for (int i = 0; i < sources; i++) {
            uint32_t next = load(&source[i][byte], ref[i].side == COLL_GPU_STAGING);

            if (i > 0 && chain) {
                store(&target[written++][byte], total, executor);
            }
            total = i > 0 && reduces ? fold(total, next) : next;
        }
        while (written < targets) {
            store(&target[written++][byte], total, executor);
        }
    }
}

/* Block j of source i goes to block i of target j. */
static void transpose(const executor_t *executor, const coll_gpu_move_t *move,
                      const coll_gpu_ref_t *ref)
{
    const coll_gpu_move_t copy = {
        .shape = COLL_GPU_FAN, .bytes = move->bytes, .sources = 1, .targets = 1};

    for (int from = 0; from < move->sources; from++) {
        for (int to = 0; to < move->targets; to++) {
            coll_gpu_ref_t pair[] = {ref[from], ref[move->sources + to]};

            pair[0].block += to;
            pair[1].block += from;
            run_move(executor, &copy, pair);
        }
    }
}

static void run_moves(const executor_t *executor, int stage)
{
    const coll_gpu_plan_t *plan = executor->plan;
    size_t refs = 0;

    EXPECT(!plan->out_of_memory && !plan->mismatched);
    ticks.executor = ticks.fence = ticks.now;
    for (size_t m = 0; m < plan->moves; m++) {
        const coll_gpu_move_t *move = &plan->move[m];

        EXPECT(move->bytes > 0 && !move->sliced && move->first_ref == refs);
        refs += move->sources + move->targets;
        EXPECT(refs <= plan->refs);
        if (move->stage == stage) {
            ticks.fence = move->fenced ? ticks.now : ticks.fence;
            (move->shape == COLL_GPU_TRANSPOSE ? transpose : run_move)(executor, move,
                                                                       &plan->ref[move->first_ref]);
        }
    }
    EXPECT(refs == plan->refs);
}

static const coll_gpu_message_t *match_of(const coll_gpu_message_t *message, const executor_t *own,
                                          const executor_t *peer)
{
    const coll_gpu_message_t *match = NULL;

    for (size_t m = 0; m < peer->plan->messages; m++) {
        const coll_gpu_message_t *theirs = &peer->plan->message[m];

        if (theirs->peer == own->id && theirs->stage == message->stage &&
            theirs->incoming != message->incoming) {
            EXPECT(match == NULL);
            match = theirs;
        }
    }
    EXPECT(match != NULL && match->bytes == message->bytes);
    return match;
}

static cell_t *payload(const executor_t *executor, const coll_gpu_message_t *message)
{
    return resolve(executor, message->ref, message->bytes);
}

/*
 * A receive is posted before the first stage, or in the first late one. A send may last until that,
 * or beyond the last. Meanwhile nothing else may touch the bytes of the one, nor write the other's.
 */
static void run_message(const executor_t *executors, int count, const executor_t *own,
                        const coll_gpu_message_t *message)
{
    const executor_t *peer = executors;

    while (peer < executors + count && peer->id != message->peer) {
        peer++;
    }
    EXPECT(peer < executors + count && peer != own && message->bytes > 0);

    const coll_gpu_message_t *match = match_of(message, own, peer);
    if (message->incoming) {
        return;
    }
    cell_t *from = payload(own, message);
    cell_t *to = payload(peer, match);
    for (uint64_t byte = 0; byte < message->bytes; byte++) {
        ticks.now++;
        EXPECT(to[byte].written_at <= ticks.receives && to[byte].read_at <= ticks.receives);
        store(&to[byte], load(&from[byte], false), own);
        from[byte].in_message = to[byte].in_message = true;
    }
}

static void end_early_sends(const executor_t *executor)
{
    for (size_t m = 0; m < executor->plan->messages; m++) {
        const coll_gpu_message_t *message = &executor->plan->message[m];
        cell_t *cell = payload(executor, message);

        for (uint64_t byte = 0; message->stage < executor->first_late && byte < message->bytes;
             byte++) {
            cell[byte].in_message = false;
        }
    }
    ticks.receives = ticks.now;
}

void interpreter_run_stage(const executor_t *executors, int count, int stage)
{
    ticks.stage = ticks.now;
    ticks.receives = stage == 0 ? ticks.now : ticks.receives;
    for (int i = 0; i < count; i++) {
        run_moves(&executors[i], stage);
    }
    for (int i = 0; i < count && stage > 0 && stage == executors[i].first_late; i++) {
        end_early_sends(&executors[i]);
    }
    ticks.stage = ticks.executor = ticks.fence = ticks.now;
    for (const executor_t *executor = executors; executor < executors + count; executor++) {
        for (size_t m = 0; m < executor->plan->messages; m++) {
            if (executor->plan->message[m].stage == stage) {
                run_message(executors, count, executor, &executor->plan->message[m]);
            }
        }
    }
}

static uint32_t fold_range(const uint32_t *term, int first, int end)
{
    uint32_t total = term[first];

    while (++first < end) {
        total = fold(total, term[first]);
    }
    return total;
}

static uint32_t right_value(origin_t origin, const int *group_of, const int widest[2],
                            uint64_t byte)
{
    uint32_t sum[MAX_RANKS] = {0};
    int count = 0;

    for (int rank = origin.first; rank < origin.end; rank++) {
        int group = group_of != NULL && origin.end - origin.first > 1 ? group_of[rank] : 0;
        uint32_t term = first_value(rank, coll_gpu_buffer_layout_address(
                                              model->layout[rank], COLL_GPU_SOURCE, origin.block) +
                                              byte);

        sum[group] = group < count ? fold(sum[group], term) : term;
        count += group == count;
    }
    for (int level = 0; count > 1; level = 1) {
        int runs = (count + widest[level] - 1) / widest[level];

        for (int run = 0; run < runs; run++) {
            sum[run] = fold_range(sum, run * count / runs, (run + 1) * count / runs);
        }
        count = runs;
    }
    return sum[0];
}

/* Returns the bytes of the rank's targets. */
static uint64_t check_targets(int rank, const int *group_of, const int widest[2], int most_writes)
{
    const coll_gpu_buffer_layout_t *layout = model->layout[rank];
    uint64_t checked = 0;

    for (int block = 0; block < layout->side[COLL_GPU_TARGET].blocks; block++) {
        uint64_t address = coll_gpu_buffer_layout_address(layout, COLL_GPU_TARGET, block);
        uint64_t bytes = coll_gpu_buffer_layout_size(layout, COLL_GPU_TARGET, block);
        origin_t origin = model_origin(model, rank, block);

        for (uint64_t byte = 0; byte < bytes; byte++) {
            const cell_t *cell = &memory[rank][address + byte];
            uint32_t right = right_value(origin, group_of, widest, byte);

            if (model->subject.family == REDUCE_LOCAL) {
                right = fold(right, first_value(rank, address + byte));
            }
            EXPECT(cell->writes > 0 && cell->writes <= most_writes);
            EXPECT(cell->value == right);
        }
        checked += bytes;
    }
    return checked;
}

void interpreter_check_result(const int *group_of, int most_writes)
{
    interpreter_check_tree(group_of, (const int[]){MAX_RANKS, MAX_RANKS}, most_writes);
}

void interpreter_check_tree(const int *node_of, const int widest[2], int most_writes)
{
    for (int rank = 0; rank < model->size; rank++) {
        uint64_t written = 0;

        for (uint64_t address = 0; address < model->space; address++) {
            written += memory[rank][address].writes > 0;
        }
        EXPECT(written == check_targets(rank, node_of, widest, most_writes));
    }
}
