/*
 * Lowers every collective's plan to the shots of concurrent kernels, and runs those in the
 * interpreter: all ranks' moves of one shot at once, through the two halves of each channel.
 */
#include "coll_gpu/util.h"
#include "tests/mpi/random.h"
#include "tests/unit/group.h"

#define SEEDS 40
#define MARKS (COLL_GPU_INBOUND | COLL_GPU_OUTBOUND)

static int kernels;
static uint64_t crossed[MAX_RANKS]; /* bytes, into each GPU */

/* Cases that have shown each. */
static struct {
    int two_shots, halves_reused, rounds, idle_ranks;
} seen;

/* Where a ref of a lowered move is in the interpreter, for one window. */
static coll_gpu_ref_t locate(const member_t *member, coll_gpu_ref_t ref, bool writes, uint32_t shot,
                             uint64_t start)
{
    const coll_gpu_shots_t *shots = &member->shots;

    if (ref.side != COLL_GPU_STAGING) {
        EXPECT(ref.rank == member->group.rank);
        ref.offset += start;
        return ref;
    }
    uint64_t place = (ref.offset & ~MARKS) - COLL_GPU_FLAGS_BYTES;

    EXPECT((ref.offset & MARKS) == (writes ? COLL_GPU_OUTBOUND : COLL_GPU_INBOUND));
    EXPECT(place < shots->half && place + shots->window <= shots->half);
    EXPECT(writes || plan.gpu_of[ref.rank] == plan.gpu_of[member->group.rank]);
    return (coll_gpu_ref_t){ref.rank, ref.side, 0, (shot + !writes) % 2 * shots->half + place};
}

static void plan_shot(const member_t *member, uint32_t shot, coll_gpu_plan_t *moves)
{
    const coll_gpu_plan_t *lowered = &member->executor.lowered;

    coll_gpu_plan_clear(moves);
    for (size_t m = 0; m < lowered->moves; m++) {
        const coll_gpu_move_t *move = &lowered->move[m];
        uint64_t start = (uint64_t)(shot - move->stage) * member->shots.window;

        EXPECT(move->stage <= member->shots.last_stage);
        if (shot < move->stage || start >= move->bytes) {
            continue;
        }
        uint64_t bytes = coll_gpu_min(move->bytes - start, member->shots.window);
        for (int i = 0; i < move->sources + move->targets; i++) {
            coll_gpu_ref_t ref = lowered->ref[move->first_ref + i];
            bool writes = i >= move->sources;

            /* The call may still fall back, until all ranks have fired the first shot. */
            EXPECT(!writes || move->stage > 0 || ref.side == COLL_GPU_STAGING);
            if (plan.gpu_of[ref.rank] != plan.gpu_of[member->group.rank]) {
                crossed[plan.gpu_of[ref.rank]] += bytes;
            }
            coll_gpu_plan_add_ref(moves, locate(member, ref, writes, shot, start), writes);
        }
        coll_gpu_plan_end_move(moves, move->shape, bytes);
    }
}

static void check_batches(void)
{
    const coll_gpu_shots_t *first = &members[0].shots;
    coll_gpu_channel_t channel[COLL_GPU_CHANNEL_RANKS];

    EXPECT(first->window % COLL_GPU_WIDEST == 0 && first->half % COLL_GPU_WIDEST == 0);
    EXPECT(COLL_GPU_FLAGS_BYTES + UINT64_C(2) * first->half * members[0].group.blocks <=
           COLL_GPU_CHANNEL_BYTES);
    for (int i = 0; i < kernels; i++) {
        channel[i] = (coll_gpu_channel_t){(uint64_t)(i + 1) << 32, .epoch = 1};
    }
    for (int i = 0; i < kernels; i++) {
        const coll_gpu_shots_t *own = &group_encode(&members[i], channel)->shots;

        EXPECT(own->own == i && own->ranks == kernels && own->last_stage == first->last_stage);
        EXPECT(own->windows == first->windows && own->window == first->window);
        EXPECT(own->half == first->half &&
               members[i].group.next_move == members[0].group.next_move);
    }
}

/* As a grid of one block would. */
static void run_round(void)
{
    static coll_gpu_plan_t moves[MAX_RANKS];
    const coll_gpu_shots_t *shots = &members[0].shots;
    executor_t executors[MAX_RANKS];

    for (uint32_t shot = 0; shot < coll_gpu_shots_span(shots); shot++) {
        for (int i = 0; i < kernels; i++) {
            plan_shot(&members[i], shot, &moves[i]);
            executors[i] = (executor_t){&moves[i], .id = members[i].group.rank};
        }
        interpreter_run_stage(executors, kernels, 0);
    }
    seen.two_shots += shots->last_stage == 2;
    seen.halves_reused += shots->windows > 2;
}

/* The bytes of the plan's sources that a target on the GPU needs from other GPUs. */
static uint64_t needed_by(int gpu)
{
    uint64_t bytes = 0;

    for (const coll_gpu_move_t *move = plan.move; move < plan.move + plan.moves; move++) {
        const coll_gpu_ref_t *ref = &plan.ref[move->first_ref];
        bool wanted = false;

        for (int i = 0; i < move->targets; i++) {
            wanted |= plan.gpu_of[ref[move->sources + i].rank] == gpu;
        }
        for (int i = 0; wanted && i < move->sources; i++) {
            bytes += plan.gpu_of[ref[i].rank] != gpu ? move->bytes : 0;
        }
    }
    return bytes;
}

/* With two shots, each slice's sources go to its maker's GPU, and then its result to the others. */
static void check_links(bool sliced)
{
    uint64_t gpus = (uint64_t)model.partitions;
    uint64_t total = 0;

    for (int gpu = 0; gpu < model.partitions; gpu++) {
        EXPECT(sliced || crossed[gpu] == needed_by(gpu));
        total += crossed[gpu];
        crossed[gpu] = 0;
    }
    if (sliced && model.subject.family == BCAST) {
        EXPECT(total <= gpus * model.largest);
    } else if (sliced && model.subject.family == ALLREDUCE) {
        EXPECT(total <= ((uint64_t)model.size + gpus - 2) * model.largest);
    }
}

static void run_call(int blocks)
{
    bool sliced = false;
    int rounds = 0;

    kernels = group_open(blocks);
    for (bool more = kernels > 1; more; rounds++) {
        more = group_lower();
        if (rounds == 0) {
            interpreter_open(&model, UINT64_C(2) * members[0].shots.half);
        }
        check_batches();
        run_round();
        sliced |= members[0].shots.last_stage == 2;
    }
    if (rounds > 0) {
        interpreter_check_result(NULL, 1);
        interpreter_close();
        check_links(sliced);
        seen.idle_ranks += kernels < model.size;
        seen.rounds += rounds > 1;
    }
    group_close();
}

/* The interpreter ignores the pattern, as it may where there are no gaps. */
static void stride(int rank, int side)
{
    for (int row = 0; row < model.layout[rank]->rows; row++) {
        model.layout[rank]->block[row][side].pattern =
            (coll_gpu_pattern_t){.levels = 1, .element = {.size = 1}};
    }
}

/* Blocks are long where there are few, so that they have several slices and windows. */
static void draw(subject_t subject, int size, int gpus, bool in_place, uint64_t *random)
{
    bool all_pairs = subject.family == ALLGATHER || subject.family == ALLTOALL ||
                     subject.family == REDUCE_SCATTER;
    int longest = (random_percent(random, 30) ? 40000 : 2000) / (all_pairs ? size * size : size);
    int empty = random_percent(random, 30) ? 60 : 5; /* in a hundred uneven blocks */
    uint64_t bytes = 1 + random_below(random, longest);

    model = (model_t){subject, size, random_below(random, size), in_place, .partitions = gpus};
    for (int a = 0; a < size; a++) {
        model.partition_of[a] = a < gpus ? a : random_below(random, gpus);
        for (int b = 0; b < size; b++) {
            if (subject.uneven) {
                bytes = random_percent(random, empty) ? 0 : 1 + random_below(random, longest);
            }
            model.bytes[a][b] = model.in_place && b < a ? model.bytes[b][a] : bytes;
        }
    }
    model_describe(&model);
}

/* The first seeds have the most ranks, each on its own GPU, and each way to stride their sides. */
static void test_seeded(subject_t subject, int seed)
{
    uint64_t random = random_at(subject.collective->id, seed);
    bool widest = seed < 8;
    int most = random_percent(&random, 30) ? COLL_GPU_CHANNEL_RANKS : 5;
    int size = widest ? COLL_GPU_CHANNEL_RANKS : 2 + random_below(&random, most - 1);
    int gpus = widest ? size : 1 + random_below(&random, size);
    int blocks = random_percent(&random, 50) ? COLL_GPU_CHANNEL_BLOCKS
                                             : 1 + random_below(&random, COLL_GPU_CHANNEL_BLOCKS);
    bool unfit = false; /* the decision keeps such a call from these kernels */

    draw(subject, size, gpus, subject.family != BCAST && seed / 4 % 2 == 1, &random);
    CASE("%s %s%s, seed %d, %d ranks, %d GPUs, %d blocks", algorithm->name,
         coll_gpu_collective_name(subject.collective->id), model.in_place ? " in place" : "", seed,
         size, gpus, blocks);
    for (int rank = 0; rank < size; rank++) {
        int sides = widest ? seed : random_below(&random, 4) * (seed % 2);

        for (int side = 0; side < COLL_GPU_SIDES; side++) {
            if (subject.family < ALLREDUCE && (sides >> side & 1) != 0) {
                stride(rank, side);
            }
        }
        unfit |= model_overwrites_input(&model, rank);
    }
    if (!unfit) {
        run_call(blocks);
    }
    model_release(&model);
}

int main(void)
{
    for (const subject_t *subject = subjects; subject->collective != NULL; subject++) {
        for (algorithm = subject->collective->algorithms; algorithm->name != NULL; algorithm++) {
            bool fits = algorithm->schedule == COLL_GPU_TOGETHER && subject->family != REDUCE_LOCAL;

            for (int seed = 0; fits && seed < SEEDS; seed++) {
                test_seeded(*subject, seed);
            }
        }
    }
    CASE("what the cases have shown");
    EXPECT(seen.two_shots > SEEDS && seen.halves_reused > SEEDS);
    EXPECT(seen.rounds > SEEDS && seen.idle_ranks > SEEDS);
    coll_gpu_plan_release(&plan);
    return EXIT_SUCCESS;
}
