/*
 * The report as text: one table of paths, and one of times.
 */
#include "coll_gpu/report/rows.h"

#include <inttypes.h>
#include <string.h>

#define PATH_LINE "[coll/gpu %d] %-26s %9s %15s  %-16s  %-13s  %-14s  %-10s  %s\n"
#define TIME_LINE "[coll/gpu %d] %-26s %-5s %9s %14s %12s %14s\n"

typedef struct cell {
    char text[32];
} cell_t;

static cell_t whole(uint64_t value)
{
    cell_t cell;

    snprintf(cell.text, sizeof cell.text, "%" PRIu64, value);
    return cell;
}

/* With a point in any locale. */
static cell_t thousandths(uint64_t value)
{
    cell_t cell;

    snprintf(cell.text, sizeof cell.text, "%" PRIu64 ".%03" PRIu64, value / 1000, value % 1000);
    return cell;
}

/* It names the kind of memory, unless that is the one which the path implies. */
static void explain(coll_gpu_row_key_t key, char *text, size_t size)
{
    bool names = key.reason != COLL_GPU_NO_REASON && key.allocator > COLL_GPU_FROM_DEVICE;

    snprintf(text, size, names ? "%s (%s memory)" : "%s", coll_gpu_reason_words(key.reason),
             coll_gpu_allocator_name(key.allocator));
}

static void print_paths(FILE *stream, const coll_gpu_rows_t *rows)
{
    coll_gpu_totals_t totals = {0};
    char name[COLL_GPU_LONGEST_CALL_NAME];
    char reason[80];

    fprintf(stream, PATH_LINE, rows->world_rank, "collective", "calls", "bytes", "algorithm",
            "path", "strategy", "mapping", "reason");
    for (const coll_gpu_row_t *row = rows->row; row < rows->row + rows->count; row++) {
        coll_gpu_row_key_t key = row->key;

        coll_gpu_totals_add(&totals, &row->totals);
        if (row + 1 < rows->row + rows->count && memcmp(&key, &row[1].key, sizeof key) == 0 &&
            strcmp(row->algorithm, row[1].algorithm) == 0) {
            continue;
        }
        coll_gpu_call_name(key.collective, key.form, name);
        explain(key, reason, sizeof reason);
        fprintf(stream, PATH_LINE, rows->world_rank, name, whole(totals.calls).text,
                whole(totals.bytes).text, row->algorithm, coll_gpu_path_name(key.path),
                coll_gpu_strategy_names[key.strategy], coll_gpu_mapping_names[key.mapping], reason);
        totals = (coll_gpu_totals_t){0};
    }
}

static void print_times(FILE *stream, const coll_gpu_rows_t *rows)
{
    coll_gpu_totals_t by_bin[COLL_GPU_BINS + 1] = {0};
    char name[COLL_GPU_LONGEST_CALL_NAME];

    fprintf(stream, TIME_LINE, rows->world_rank, "time in", "bin", "calls", "total ms", "mean us",
            "waiting ms");
    for (const coll_gpu_row_t *row = rows->row; row < rows->row + rows->count; row++) {
        coll_gpu_totals_add(&by_bin[row->bin], &row->totals);
        if (row + 1 < rows->row + rows->count && row->key.collective == row[1].key.collective &&
            row->key.form == row[1].key.form) {
            continue;
        }
        coll_gpu_call_name(row->key.collective, row->key.form, name);
        for (int bin = 0; bin <= COLL_GPU_BINS; bin++) {
            coll_gpu_totals_t totals = by_bin[bin];

            if (totals.calls > 0) {
                fprintf(stream, TIME_LINE, rows->world_rank, name, coll_gpu_bin_name(bin),
                        whole(totals.calls).text, thousandths(totals.nanoseconds / 1000).text,
                        thousandths(totals.nanoseconds / totals.calls).text,
                        totals.watched_calls > 0
                            ? thousandths(totals.waiting_nanoseconds / 1000).text
                            : "-");
            }
            by_bin[bin] = (coll_gpu_totals_t){0};
        }
    }
}

void coll_gpu_print_tables(FILE *stream, const coll_gpu_rows_t *rows)
{
    if (rows->count > 0) {
        print_paths(stream, rows);
        print_times(stream, rows);
    }
    if (!rows->saw_device) {
        fprintf(stream, "[coll/gpu %d] no device buffer was seen\n", rows->world_rank);
    }
}
