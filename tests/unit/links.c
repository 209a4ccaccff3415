/*
 * Counts the bytes that the large plans of one node move over each GPU's links. A byte crosses
 * when an executor reads or writes it on another GPU.
 */
#include "coll_gpu/call/collective.h"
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
        for (size_t m = 0; m < plan.moves; m++) {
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

/* A block crosses once to each other GPU. */
static void test_allgather(void)
{
    links_t links = count_links((subject_t){&coll_gpu_allgather, ALLGATHER, false}, 0, BYTES);

    for (int gpu = 0; gpu < model.partitions; gpu++) {
        uint64_t own = 0;

        for (int rank = 0; rank < model.size; rank++) {
            own += model.partition_of[rank] == gpu ? BYTES : 0;
        }
        EXPECT(links.of[gpu].in == model.size * BYTES - own);
        EXPECT(links.of[gpu].out == (model.partitions - 1) * own);
    }
}

int main(void)
{
    for (int gpus = 2; gpus <= MAX_GPUS; gpus *= 2) {
        for (int size = gpus; size <= MAX_RANKS; size++) {
            for (int dealt = 0; dealt <= 1; dealt++) {
                model = (model_t){.size = size, .partitions = gpus};
                for (int rank = 0; rank < size; rank++) {
                    model.partition_of[rank] = dealt ? rank % gpus : rank * gpus / size;
                }
                test_allreduce();
                test_allgather();
                for (int root = 0; root < size; root++) {
                    test_bcast(root);
                }
            }
        }
    }
    return EXIT_SUCCESS;
}
