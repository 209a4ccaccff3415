#include "coll_gpu/report.h"

#include "coll_gpu/util.h"

#include <inttypes.h>

#include <string.h>

#define LINE "[coll/gpu %d] %-26s %9s %15s  %-10s  %-13s  %-14s  %s\n"

/* Rows sort by this, byte by byte. */
typedef struct key {
    uint8_t collective, form, path, bin, strategy, reason;
} row_key_t;

typedef struct row {
    row_key_t key;
    uint64_t calls;
    uint64_t bytes;
} row_t;

unsigned long long coll_gpu_calls_by_path[COLL_GPU_PATH_COUNT];

static struct {

    row_t *rows;
    size_t count;
    size_t capacity;
    bool saw_device;
} table;

static bool ran_on_gpu(coll_gpu_path_t path)
{
    return path == COLL_GPU_PATH_ZERO_COPY || path == COLL_GPU_PATH_BANKED;
}

static int compare_keys(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(row_key_t));
}

static row_t *find_row(row_key_t key)
{
    for (size_t i = 0; i < table.count; i++) {
        if (compare_keys(&table.rows[i].key, &key) == 0) {
            return &table.rows[i];
        }
    }
    row_t *rows = coll_gpu_grow(table.rows, table.count, sizeof *rows, &table.capacity);
    if (rows == NULL) {
        return NULL;
    }
    table.rows = rows;
    rows[table.count] = (row_t){.key = key};
    return &rows[table.count++];
}

void coll_gpu_report_add(const coll_gpu_call_t *call, uint64_t bytes, coll_gpu_outcome_t outcome)
{
    coll_gpu_calls_by_path[outcome.path]++;
    if (!coll_gpu_settings.report) {
        return;
    }

    bool on_gpu = ran_on_gpu(outcome.path);
    bool staged = outcome.path == COLL_GPU_PATH_STAGED;
    row_key_t key = {.collective = call->collective->id,
                     .form = call->form,
                     .path = outcome.path,
                     .bin = on_gpu ? outcome.bin : 0,
                     .strategy = on_gpu ? outcome.strategy : COLL_GPU_NO_STRATEGY,
                     .reason = staged || on_gpu ? outcome.reason : COLL_GPU_NO_REASON};

    row_t *row = find_row(key);
    if (row != NULL) {
        row->calls++;
        row->bytes += bytes;
    }
    table.saw_device |= on_gpu || staged;
}

static const char *algorithm_name(row_key_t key)
{
    if (ran_on_gpu(key.path)) {
        return key.bin == COLL_GPU_SMALL ? "small" : "large";
    }
    if (key.reason == COLL_GPU_USER_OP_REASON || key.reason == COLL_GPU_UNSUPPORTED_TYPE) {
        return "extra_topo";
    }
    return key.path == COLL_GPU_PATH_SHARED_MEMORY ? "default" : "stock";
}

static void print_row(FILE *stream, int world_rank, const row_t *row)
{
#define X(constant, name, counter, meaning) name,
    static const char *const paths[] = {COLL_GPU_PATHS(X)};
#undef X
#define X(constant, words) words,
    static const char *const reasons[] = {COLL_GPU_REASONS(X)};
#undef X
    row_key_t key = row->key;
    char name[32];
    char calls[24];
    char bytes[24];

    snprintf(name, sizeof name, "%s%s%s", key.form == COLL_GPU_NONBLOCKING ? "i" : "",
             coll_gpu_collective_name(key.collective),
             key.form == COLL_GPU_PERSISTENT ? "_init" : "");
    snprintf(calls, sizeof calls, "%" PRIu64, row->calls);
    snprintf(bytes, sizeof bytes, "%" PRIu64, row->bytes);
    fprintf(stream, LINE, world_rank, name, calls, bytes, algorithm_name(key), paths[key.path],
            coll_gpu_strategy_name(key.strategy), reasons[key.reason]);
}

static void print_table(FILE *stream, int world_rank)
{
    if (table.count > 0) {
        qsort(table.rows, table.count, sizeof *table.rows, compare_keys);
        fprintf(stream, LINE, world_rank, "collective", "calls", "bytes", "algorithm", "path",
                "strategy", "reason");
    }
    for (size_t i = 0; i < table.count; i++) {
        print_row(stream, world_rank, &table.rows[i]);
    }
    if (!table.saw_device) {
        fprintf(stream, "[coll/gpu %d] no device buffer was seen\n", world_rank);
    }
}

void coll_gpu_report_flush(FILE *stream, int world_rank)
{
    if (coll_gpu_settings.report && (table.saw_device || world_rank == 0)) {
        /* One write, so that the tables of several ranks do not mingle. */
        char *text = NULL;
        size_t length = 0;
        FILE *page = open_memstream(&text, &length);

        if (page != NULL) {
            print_table(page, world_rank);
            fclose(page);
            fwrite(text, 1, length, stream);
            free(text);
        }
    }
    free(table.rows);
    table.rows = NULL;
    table.count = table.capacity = 0;
    table.saw_device = false;
}
