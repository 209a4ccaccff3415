/*
 * Counts the bytes that the large plans of one node move over each GPU's links, and models their
 * time. A byte crosses when an executor reads or writes it on another GPU.
 */
#include "coll_gpu/call/collective.h"
#include "coll_gpu/util.h"
#include "tests/unit/expect.h"
#include "tests/unit/model.h"

#define MAX_GPUS 8
#define BYTES ((uint64_t)21 << 16) /* whole slices for each number of GPUs, and for one less */

typedef struct link {
    uint64_t in;
    uint64_t out;
} link_t;

typedef struct links {
    link_t of[MAX_GPUS];
} links_t;

static model_t model;

/* What each GPU's moves put on the links, in their order. */
static struct {
    links_t move[MAX_RANKS * MAX_RANKS];
    size_t count;
} work[MAX_GPUS];

static void add_move(links_t *links, const coll_gpu_plan_t *plan, const coll_gpu_move_t *move)
{
    uint64_t bytes = coll_gpu_plan_slice(plan, move, model.partitions) < 0
                         ? 0
                         : move->bytes / coll_gpu_plan_slices(move, model.partitions);

    for (int i = 0; i < move->sources + move->targets; i++) {
        int gpu = model.partition_of[plan->ref[move->first_ref + i].rank];

        if (gpu != plan->partition) {
            links->of[i < move->sources ? gpu : plan->partition].out += bytes;
            links->of[i < move->sources ? plan->partition : gpu].in += bytes;
        }
    }
}

static links_t count_links(subject_t subject, int root, uint64_t block)
{
    const coll_gpu_algorithm_t *algorithm = subject.collective->algorithms;
    const coll_gpu_buffer_layout_t *layouts[MAX_RANKS];
    coll_gpu_plan_t plan = {.size = model.size,
                            .root = root,
                            .reduces = subject.family >= ALLREDUCE,
                            .partition_of = model.partition_of,
                            .gpu_of = model.partition_of,
                            .layout = layouts};
    links_t links = {0};

    while (algorithm->bin != COLL_GPU_LARGE) {
        algorithm++;
    }
    CASE("%s, %d ranks on %d GPUs, root %d", coll_gpu_collective_name(subject.collective->id),
         model.size, model.partitions, root);
    model.subject = subject;
    model.root = root;
    for (int i = 0; i < model.size * model.size; i++) {
        model.bytes[i / model.size][i % model.size] = block;
    }
    model_describe(&model);
    for (int rank = 0; rank < model.size; rank++) {
        layouts[rank] = model.layout[rank];
    }
    plan.by_gpu = algorithm->stages > 0 && model.size > model.partitions;
    for (plan.partition = 0; plan.partition < model.partitions; plan.partition++) {
        coll_gpu_plan_clear(&plan);
        algorithm->plan(&plan);
        EXPECT(!plan.out_of_memory && !plan.mismatched);
        work[plan.partition].count = plan.moves;
        for (size_t m = 0; m < plan.moves; m++) {
            work[plan.partition].move[m] = (links_t){0};
            add_move(&work[plan.partition].move[m], &plan, &plan.move[m]);
            add_move(&links, &plan, &plan.move[m]);
        }
    }
    coll_gpu_plan_release(&plan);
    model_release(&model);
    return links;
}

static void test_allreduce(void)
{
    links_t links = count_links((subject_t){&coll_gpu_allreduce, ALLREDUCE, false}, 0, BYTES);
    uint64_t optimum = 2 * BYTES / model.partitions * (model.partitions - 1);

    for (int gpu = 0; gpu < model.partitions; gpu++) {
        EXPECT(links.of[gpu].in == optimum && links.of[gpu].out == optimum);
    }
}

/* No GPU sends or receives more than the buffer. */
static void test_bcast(int root)
{
    links_t links = count_links((subject_t){&coll_gpu_bcast, BCAST, false}, root, BYTES);
    for (int gpu = 0; gpu < model.partitions; gpu++) {
        bool has_root = gpu == model.partition_of[root];

        EXPECT(links.of[gpu].in == (has_root ? 0 : BYTES));
        EXPECT(links.of[gpu].out <= BYTES);
    }
}

/* One block for each of its ranks. */
static uint64_t bytes_on(int gpu)
{
    uint64_t bytes = 0;

    for (int rank = 0; rank < model.size; rank++) {
        bytes += model.partition_of[rank] == gpu ? BYTES : 0;
    }
    return bytes;
}

/* A block crosses once to each other GPU. */
static void test_allgather(void)
{
    links_t links = count_links((subject_t){&coll_gpu_allgather, ALLGATHER, false}, 0, BYTES);

    for (int gpu = 0; gpu < model.partitions; gpu++) {
        EXPECT(links.of[gpu].in == model.size * BYTES - bytes_on(gpu));
        EXPECT(links.of[gpu].out == (model.partitions - 1) * bytes_on(gpu));
    }
}

/* One sum of each GPU crosses, however many ranks share it. */
static void test_reduce(int root)
{
    links_t links = count_links((subject_t){&coll_gpu_reduce, REDUCE, false}, root, BYTES);

    for (int gpu = 0; gpu < model.partitions; gpu++) {
        EXPECT(links.of[gpu].in == BYTES && links.of[gpu].out == BYTES);
    }
}

static void test_reduce_scatter(void)
{
    links_t links =
        count_links((subject_t){&coll_gpu_reduce_scatter_block, REDUCE_SCATTER, false}, 0, BYTES);

    for (int gpu = 0; gpu < model.partitions; gpu++) {
        EXPECT(links.of[gpu].in == (model.partitions - 1) * bytes_on(gpu));
        EXPECT(links.of[gpu].out == model.size * BYTES - bytes_on(gpu));
    }
}

/* One GPU's way through its moves. */
typedef struct cursor {
    size_t move;
    double done; /* of that, in bytes on its busiest link */
} cursor_t;

/* Skips what is done. Returns the move's bytes on its busiest link, or 0 if none is left. */
static uint64_t find_move(cursor_t *cursor, int gpu)
{
    for (; cursor->move < work[gpu].count; *cursor = (cursor_t){cursor->move + 1, 0}) {
        const link_t *link = work[gpu].move[cursor->move].of;
        uint64_t most = 0;

        for (int i = 0; i < MAX_GPUS; i++) {
            most = coll_gpu_max(most, coll_gpu_max(link[i].in, link[i].out));
        }
        if (cursor->done < (double)most) {
            return most;
        }
    }
    return 0;
}

/* By how much the most crowded link that a move uses is overloaded. */
static double crowding(const links_t *move, const double *in, const double *out)
{
    double most = 1;

    for (int i = 0; i < MAX_GPUS; i++) {
        most = move->of[i].in > 0 && in[i] > most ? in[i] : most;
        most = move->of[i].out > 0 && out[i] > most ? out[i] : most;
    }
    return most;
}

/*
 * A fluid model, in which a link carries a byte each way in a unit of time. A GPU takes its moves
 * one after another, and each is slowed by its crowding.
 */
static uint64_t model_time(void)
{
    const uint64_t step = BYTES / 1024;
    cursor_t cursor[MAX_GPUS] = {0};

    for (uint64_t time = 0;; time += step) {
        uint64_t most[MAX_GPUS];
        double in[MAX_GPUS] = {0};
        double out[MAX_GPUS] = {0};
        bool busy = false;

        for (int gpu = 0; gpu < MAX_GPUS; gpu++) {
            busy |= (most[gpu] = find_move(&cursor[gpu], gpu)) > 0;
            for (int i = 0; most[gpu] > 0 && i < MAX_GPUS; i++) {
                in[i] += (double)work[gpu].move[cursor[gpu].move].of[i].in / (double)most[gpu];
                out[i] += (double)work[gpu].move[cursor[gpu].move].of[i].out / (double)most[gpu];
            }
        }
        if (!busy) {
            return time;
        }
        for (int gpu = 0; gpu < MAX_GPUS; gpu++) {
            cursor[gpu].done += (double)step / crowding(&work[gpu].move[cursor[gpu].move], in, out);
        }
    }
}

/*
 * A scan moves what an allreduce does, where a chain of the GPUs would move less. In place, a
 * reduce_scatter is sliced, and so its results cross a link too.
 */
static double allowance(family_t family, bool in_place)
{
    return family >= SCAN ? 1.76 : family == REDUCE_SCATTER && in_place ? 1.26 : 1.15;
}

/* With a rank on each of 8 GPUs. A bound is the least that some link must carry, in blocks. */
static void test_time(void)
{
    static const double bounds[] = {
        [BCAST] = 1,        [SCATTER] = 7, [GATHER] = 7,         [ALLGATHER] = 7, [ALLTOALL] = 7,
        [ALLREDUCE] = 1.75, [REDUCE] = 1,  [REDUCE_SCATTER] = 7, [SCAN] = 1,      [EXSCAN] = 1};

    model = (model_t){.size = MAX_GPUS, .partitions = MAX_GPUS};
    for (int rank = 0; rank < MAX_GPUS; rank++) {
        model.partition_of[rank] = rank;
    }
    for (const subject_t *subject = subjects; subject->collective != NULL; subject++) {
        for (int in_place = 0; in_place <= 1 && subject->family != REDUCE_LOCAL; in_place++) {
            model.in_place = in_place && subject->family != BCAST;
            count_links(*subject, 3, BYTES);

            double ratio = (double)model_time() / (double)BYTES / bounds[subject->family];
            printf("%s%s: %.2f times its link's bound\n",
                   coll_gpu_collective_name(subject->collective->id), in_place ? " in place" : "",
                   ratio);
            EXPECT(ratio >= 1 && ratio <= allowance(subject->family, model.in_place));
        }
    }
}

int main(void)
{
    test_time();
    for (int gpus = 2; gpus <= MAX_GPUS; gpus *= 2) {
        for (int size = gpus; size <= MAX_RANKS; size++) {
            for (int dealt = 0; dealt <= 1; dealt++) {
                model = (model_t){.size = size, .partitions = gpus};
                for (int rank = 0; rank < size; rank++) {
                    model.partition_of[rank] = dealt ? rank % gpus : rank * gpus / size;
                }
                test_allreduce();
                test_allgather();
                test_reduce_scatter();
                for (int root = 0; root < size; root++) {
                    test_bcast(root);
                    test_reduce(root);
                }
            }
        }
    }
    return EXIT_SUCCESS;
}
