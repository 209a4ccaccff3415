/*
 * The report's data: a row for each way in which calls have gone, and its two printed forms.
 * report.c owns the rows, and their copies of the communicators' names.
 */
#ifndef COLL_GPU_ROWS_H
#define COLL_GPU_ROWS_H

#include "coll_gpu/report/report.h"

/* Rows sort by this, byte by byte, and then by algorithm, bin and communicator. */
typedef struct coll_gpu_row_key {
    uint8_t collective, form, path, strategy, mapping, reason, allocator;
} coll_gpu_row_key_t;

typedef struct coll_gpu_totals {
    uint64_t calls;
    uint64_t bytes;
    uint64_t nanoseconds;
    uint64_t watched_calls; /* in which the last rank's arrival was seen */
    uint64_t waiting_nanoseconds;
} coll_gpu_totals_t;

typedef struct coll_gpu_row {
    coll_gpu_row_key_t key;
    const char *algorithm;
    coll_gpu_bin_t bin; /* COLL_GPU_BINS if the collective has none */
    const char *communicator;
    coll_gpu_totals_t totals;
} coll_gpu_row_t;

typedef struct coll_gpu_rows {
    coll_gpu_row_t *row; /* sorted */
    size_t count, capacity;
    coll_gpu_row_t *latest; /* that was found, and most likely the next; NULL once rows move */
    bool saw_device;
    int world_rank;
} coll_gpu_rows_t;

#define COLL_GPU_LONGEST_CALL_NAME 32

/* As MPI spells it, in lower case: iallreduce, allreduce_init. */
static inline void coll_gpu_call_name(int collective, int form,
                                      char name[COLL_GPU_LONGEST_CALL_NAME])
{
    snprintf(name, COLL_GPU_LONGEST_CALL_NAME, "%s%s%s", form == COLL_GPU_NONBLOCKING ? "i" : "",
             coll_gpu_collective_name(collective), form == COLL_GPU_PERSISTENT ? "_init" : "");
}

static inline const char *coll_gpu_path_name(int path)
{
#define X(constant, name, counter, meaning) name,
    static const char *const names[] = {COLL_GPU_PATHS(X)};
#undef X
    return names[path];
}

static inline const char *coll_gpu_bin_name(int bin)
{
    static const char *const names[COLL_GPU_BINS + 1] = {"small", "large", "-"};

    return names[bin];
}

static inline void coll_gpu_totals_add(coll_gpu_totals_t *sum, const coll_gpu_totals_t *more)
{
    sum->calls += more->calls;
    sum->bytes += more->bytes;
    sum->nanoseconds += more->nanoseconds;
    sum->watched_calls += more->watched_calls;
    sum->waiting_nanoseconds += more->waiting_nanoseconds;
}

/* table.c and json.c */
void coll_gpu_print_tables(FILE *stream, const coll_gpu_rows_t *rows);
void coll_gpu_print_json(FILE *stream, const coll_gpu_rows_t *rows);

#endif
