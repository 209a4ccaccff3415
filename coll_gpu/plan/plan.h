/*
 * A plan is what one executor has to do, as plain data: moves, each `targets <- op(sources)`, and
 * messages, in stages. A stage's moves run in any order and at once, unless a fence parts them, and
 * its messages follow them. Nothing here touches MPI or the GPU.
 *
 * An algorithm's plan has moves of whole blocks. It names a move's operands with coll_gpu_plan_read
 * and _write, then closes the move. Every executor runs the same algorithm, and keeps the moves of
 * its own partition of the work. lower.h cuts such a plan into rounds, and fragment.h makes the
 * plans of a call across nodes.
 */
#ifndef COLL_GPU_PLAN_H
#define COLL_GPU_PLAN_H

#include "coll_gpu/plan/batch.h"
#include "coll_gpu/plan/buffer_layout.h"

/* A move's executor is that of a rank's GPU, or one of these. In the small bin it is the first. */
enum {
    COLL_GPU_ALONE = -1,      /* the plan's executor, which is the only one */
    COLL_GPU_SLICED = -2,     /* every executor, each on its slice of the bytes */
    COLL_GPU_SLICED_AWAY = -3 /* the same without the root's, if there are others */
};

/* Besides its two sides, a rank has its staging memory: a bank, or a pipeline's scratch. */
#define COLL_GPU_STAGING COLL_GPU_SIDES
#define COLL_GPU_SPACES (COLL_GPU_STAGING + 1)

/* A place in one of a rank's blocks. Once a plan is lowered, staging memory is one block. */
typedef struct coll_gpu_ref {
    int rank;
    int side;
    int block;
    uint64_t offset;
} coll_gpu_ref_t;

#define COLL_GPU_SOURCE_OF(rank, block) ((coll_gpu_ref_t){rank, COLL_GPU_SOURCE, block, 0})
#define COLL_GPU_TARGET_OF(rank, block) ((coll_gpu_ref_t){rank, COLL_GPU_TARGET, block, 0})
#define COLL_GPU_SCRATCH_AT(offset) ((coll_gpu_ref_t){0, COLL_GPU_STAGING, 0, offset})

/* To or from memory of the executor's own. */
typedef struct coll_gpu_message {
    int stage;
    bool incoming;
    int peer; /* a rank of the communicator */
    coll_gpu_ref_t ref;
    uint64_t bytes;
} coll_gpu_message_t;

typedef struct coll_gpu_move {
    coll_gpu_shape_t shape;
    bool sliced;
    bool spares_root;
    bool fenced;   /* starts after all earlier moves are done */
    uint8_t stage; /* starts after every executor has done the earlier stages */
    uint64_t bytes;
    size_t first_ref; /* its sources, then its targets */
    int sources;
    int targets;
} coll_gpu_move_t;

typedef struct coll_gpu_plan {
    /* What the algorithm is given. */
    int size;
    int root;
    int partition; /* of this plan's executor */
    bool alone;    /* it is of the small bin, so each move is COLL_GPU_ALONE's */
    bool pulling;  /* each rank is a partition, and executes the moves into its own target */
    bool reduces;
    bool by_direction;  /* a block from one side of a Cartesian grid was sent to the other side */
    bool may_transpose; /* one kernel runs the whole plan, on the ranks' own buffers */
    bool by_gpu; /* there are several GPUs, some shared, and the plan has its algorithm's stages */
    int holder;  /* of the data, in a pairwise call */
    int *partition_of;                       /* by rank */
    int *gpu_of;                             /* by rank */
    const coll_gpu_buffer_layout_t **layout; /* by rank */

    coll_gpu_move_t *move;
    size_t moves;
    coll_gpu_ref_t *ref;
    size_t refs;
    coll_gpu_message_t *message;
    size_t messages;

    bool out_of_memory;
    bool mismatched;
    coll_gpu_ref_t mismatch[2]; /* two operands of one move that differ in size */

    coll_gpu_move_t open;
    size_t move_capacity;
    size_t ref_capacity;
    size_t message_capacity;
} coll_gpu_plan_t;

/* Empties a plan, which may be all zeros, and keeps its storage. */
void coll_gpu_plan_clear(coll_gpu_plan_t *plan);
void coll_gpu_plan_release(coll_gpu_plan_t *plan);

/* Has it keep all the moves of its algorithm, and in their plainest form. */
void coll_gpu_plan_take_all(coll_gpu_plan_t *plan);

/* The open move's sources come before its targets. One with no bytes to write is dropped. */
void coll_gpu_plan_add_ref(coll_gpu_plan_t *plan, coll_gpu_ref_t ref, bool writes);
void coll_gpu_plan_end_move(coll_gpu_plan_t *plan, coll_gpu_shape_t shape, uint64_t bytes);
void coll_gpu_plan_add_message(coll_gpu_plan_t *plan, coll_gpu_message_t message);

/* The rest are for algorithms. All of a move's reads come before its writes. */
void coll_gpu_plan_read(coll_gpu_plan_t *plan, int rank, int block);
void coll_gpu_plan_read_target(coll_gpu_plan_t *plan, int rank, int block);
void coll_gpu_plan_write(coll_gpu_plan_t *plan, int rank, int block);
/* One block of each rank from `first` up to `end`, in rank order. */
void coll_gpu_plan_read_ranks(coll_gpu_plan_t *plan, int first, int end, int block);
void coll_gpu_plan_write_ranks(coll_gpu_plan_t *plan, int first, int end, int block);

/* `executor` is a rank, or one of the constants above. An empty move is dropped. */
void coll_gpu_plan_close(coll_gpu_plan_t *plan, coll_gpu_shape_t shape, int executor);
void coll_gpu_plan_fence(coll_gpu_plan_t *plan);
void coll_gpu_plan_next_stage(coll_gpu_plan_t *plan);

/* The lowest rank on the same GPU, which stands for that on the links. */
int coll_gpu_plan_leader(const coll_gpu_plan_t *plan, int rank);
/* Writes a block of each other rank on the same GPU as this one. */
void coll_gpu_plan_write_same_gpu(coll_gpu_plan_t *plan, int rank, int block);
/* Whether it is the leader of a GPU that it shares. */
bool coll_gpu_plan_leads_others(const coll_gpu_plan_t *plan, int rank);

/*
 * In a plan by GPU, a stage in which each shared GPU sums its ranks' sources into its leader's
 * `space`, which is the target or COLL_GPU_STAGING. The second reads the GPUs' sums of one block,
 * or in any other plan the ranks' sources.
 */
void coll_gpu_plan_sum_within_gpus(coll_gpu_plan_t *plan, int blocks, int space);
void coll_gpu_plan_read_sums(coll_gpu_plan_t *plan, int block, int space);

/* A whole move from one block to one block. `executor` is a rank. */
void coll_gpu_plan_copy(coll_gpu_plan_t *plan, int from, int from_block, int to, int to_block,
                        int executor);

/* One move for a whole alltoall. Returns false, and adds none, if the blocks do not suit that. */
bool coll_gpu_plan_transpose(coll_gpu_plan_t *plan);

bool coll_gpu_plan_any_in_place(const coll_gpu_plan_t *plan);

static inline bool coll_gpu_plan_leads(const coll_gpu_plan_t *plan, int rank)
{
    return coll_gpu_plan_leader(plan, rank) == rank;
}

/* In a pairwise call, only the layouts of the holder and of the ranks that are served are known. */
static inline bool coll_gpu_plan_serves(const coll_gpu_plan_t *plan, int rank)
{
    return plan->partition_of[rank] == plan->partition;
}

/* Into how many slices a move is cut, among so many partitions. */
static inline int coll_gpu_plan_slices(const coll_gpu_move_t *move, int partitions)
{
    return move->sliced ? partitions - (move->spares_root && partitions > 1) : 1;
}

/* Which of them is this plan's, or -1. */
static inline int coll_gpu_plan_slice(const coll_gpu_plan_t *plan, const coll_gpu_move_t *move,
                                      int partitions)
{
    if (!move->sliced || partitions == 1) {
        return 0;
    }
    int spared = move->spares_root ? plan->partition_of[plan->root] : partitions;
    return plan->partition == spared ? -1 : plan->partition - (plan->partition > spared);
}

static inline uint64_t coll_gpu_plan_size(const coll_gpu_plan_t *plan, coll_gpu_ref_t ref)
{
    return coll_gpu_buffer_layout_size(plan->layout[ref.rank], ref.side, ref.block);
}

#endif
