/* One thing to measure, and the line of output that reports it. */
#ifndef BENCH_POINT_H
#define BENCH_POINT_H

#include "collective.h"
#include "pattern.h"

#include <stddef.h>

typedef enum bench_form {
    BENCH_BLOCKING,
    BENCH_NONBLOCKING,
    BENCH_PERSISTENT,
    BENCH_FORMS
} bench_form_t;

typedef enum bench_memory {
    BENCH_DEVICE,
    BENCH_POOL,
    BENCH_VIRTUAL,
    BENCH_MANAGED,
    BENCH_PINNED,
    BENCH_HOST,
    BENCH_ARENA, /* both buffers in one large allocation of device memory */
    BENCH_MIXED, /* host memory at the root, and device memory elsewhere */
    BENCH_MEMORIES
} bench_memory_t;

typedef enum bench_layout {
    BENCH_CONTIGUOUS,
    BENCH_SUBARRAY,
    BENCH_STRIDED,
    BENCH_PADDED,
    BENCH_UNEVEN,
    BENCH_IRREGULAR,
    BENCH_HALO, /* blocks for the ring's neighbors, and none for other ranks */
    BENCH_HALO_SUBARRAY,
    BENCH_LAYOUTS
} bench_layout_t;

typedef enum bench_loop {
    BENCH_AFTER_BARRIER,
    BENCH_BACK_TO_BACK,
    BENCH_AFTER_KERNEL,
    BENCH_ROTATING_BUFFERS,
    BENCH_FRESH_BUFFERS,
    BENCH_JOB,
    BENCH_LATE,
    BENCH_STREAM,
    BENCH_GRAPH,
    BENCH_LOOPS,
    BENCH_FIRST_CALL = BENCH_LOOPS /* cannot be repeated, so it is no loop to ask for */
} bench_loop_t;

typedef enum bench_communicator {
    BENCH_WORLD, /* or, for a neighborhood collective, a ring of its ranks */
    BENCH_INTER, /* between its lower and its upper half */
    BENCH_COMMUNICATORS
} bench_communicator_t;

typedef enum bench_op {
    BENCH_SUM,
    BENCH_USER_OP,
    BENCH_OPS
} bench_op_t;

/* The parameters of coll/gpu that take one of several names. */
typedef enum bench_choice {
    BENCH_ALGORITHM,
    BENCH_COPY_STRATEGY,
    BENCH_GRID_MAPPING,
    BENCH_COALESCE,
    BENCH_CHOICES
} bench_choice_t;

extern const char *const bench_form_names[BENCH_FORMS];
extern const char *const bench_memory_names[BENCH_MEMORIES];
extern const char *const bench_layout_names[BENCH_LAYOUTS];
extern const char *const bench_loop_names[BENCH_LOOPS + 1];
extern const char *const bench_communicator_names[BENCH_COMMUNICATORS];
extern const char *const bench_op_names[BENCH_OPS];
extern const char *const bench_type_names[BENCH_TYPES];
extern const char *const bench_choice_names[BENCH_CHOICES];

static inline bool bench_loop_changes_buffers(bench_loop_t loop)
{
    return loop == BENCH_ROTATING_BUFFERS || loop == BENCH_FRESH_BUFFERS;
}

/* Whether its calls are ordered on the tool's stream, for which no turn waits. */
static inline bool bench_loop_is_ordered(bench_loop_t loop)
{
    return loop == BENCH_STREAM || loop == BENCH_GRAPH;
}

/* Whether it takes the job loop's offsets, and waits for no more than the tool's stream. */
static inline bool bench_loop_is_like_job(bench_loop_t loop)
{
    return loop == BENCH_JOB || bench_loop_is_ordered(loop);
}

static inline bool bench_layout_is_halo(bench_layout_t layout)
{
    return layout == BENCH_HALO || layout == BENCH_HALO_SUBARRAY;
}

typedef struct bench_point {
    bench_collective_t collective;
    int ranks;
    size_t bytes; /* of one block */
    bench_form_t form;
    bench_memory_t memory;
    bench_layout_t layout;
    bench_loop_t loop;
    bench_communicator_t communicator;
    bench_op_t op;
    bench_type_t type;
    uint32_t seed; /* of the job loop's offsets */
} bench_point_t;

/* Why there is no such call, whatever its size; NULL if there is. */
const char *bench_point_flaw(const bench_point_t *point);

/* Exits unless a block can have this size. */
void bench_size_validate(size_t bytes, bench_type_t type, bench_layout_t layout);

typedef struct bench_result {
    double seconds; /* a call */
    long calls;     /* all that were made, timed or not */
    bool right;
} bench_result_t;

void bench_print_header(bool csv, const char *device, const char *stack);

/* `setting` is the parameter that was changed for this result, as NAME=VALUE, or "-". */
void bench_print_result(bool csv, const bench_point_t *point, const char *setting,
                        const bench_result_t *result);

#endif
