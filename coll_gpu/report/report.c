#include "coll_gpu/report/rows.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool coll_gpu_report_wanted;
const char *coll_gpu_report_file = "";
bool coll_gpu_report_spawned;
bool coll_gpu_timing;
unsigned long long coll_gpu_calls_by_path[COLL_GPU_PATH_COUNT];
unsigned long long coll_gpu_bytes_by_path[COLL_GPU_PATH_COUNT];
unsigned long long coll_gpu_network_bytes;
unsigned long long coll_gpu_call_nanoseconds;
unsigned long long coll_gpu_waiting_nanoseconds;

static coll_gpu_rows_t rows;
static size_t capacity;
static size_t latest; /* the row of the last call, and most likely of the next */

static int compare_rows(const coll_gpu_row_t *a, const coll_gpu_row_t *b)
{
    int order = memcmp(&a->key, &b->key, sizeof a->key);

    order = order != 0 ? order : strcmp(a->algorithm, b->algorithm);
    order = order != 0 ? order : (int)a->bin - (int)b->bin;
    return order != 0 ? order : strcmp(a->communicator, b->communicator);
}

/* The first row that does not sort before this one. */
static size_t place_of(const coll_gpu_row_t *row)
{
    size_t low = 0;

    for (size_t high = rows.count; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (compare_rows(&rows.row[middle], row) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static void add_row(const coll_gpu_row_t *row)
{
    bool known = latest < rows.count && compare_rows(&rows.row[latest], row) == 0;

    if (!known) {
        latest = place_of(row);
        known = latest < rows.count && compare_rows(&rows.row[latest], row) == 0;
    }
    if (known) {
        coll_gpu_totals_add(&rows.row[latest].totals, &row->totals);
        return;
    }
    coll_gpu_row_t *grown = coll_gpu_grow(rows.row, rows.count, sizeof *row, &capacity);
    char *name = grown != NULL ? strdup(row->communicator) : NULL;

    rows.row = grown != NULL ? grown : rows.row;
    if (name != NULL) {
        memmove(grown + latest + 1, grown + latest, (rows.count++ - latest) * sizeof *row);
        grown[latest] = *row;
        grown[latest].communicator = name;
    }
}

static const char *algorithm_name(const coll_gpu_outcome_t *outcome)
{
    if (outcome->algorithm != NULL) {
        return outcome->algorithm;
    }
    return outcome->path == COLL_GPU_PATH_STAGED && (outcome->reason == COLL_GPU_USER_OP_REASON ||
                                                     outcome->reason == COLL_GPU_UNSUPPORTED_TYPE)
               ? "extra_topo"
               : "stock";
}

void coll_gpu_report_timed(const coll_gpu_entry_t *entry)
{
    const coll_gpu_outcome_t *outcome = &entry->outcome;
    coll_gpu_times_t times = entry->times;
    bool timed = times.started_at != 0; /* a tool may have turned the timing on since */
    coll_gpu_totals_t totals = {
        .calls = 1,
        .bytes = entry->bytes,
        .nanoseconds = timed ? (uint64_t)(coll_gpu_nanoseconds() - times.started_at) : 0,
        .watched_calls = timed && times.met_at != 0,
        .waiting_nanoseconds = timed && times.met_at > times.started_at
                                   ? (uint64_t)(times.met_at - times.started_at)
                                   : 0};

    coll_gpu_call_nanoseconds += totals.nanoseconds;
    coll_gpu_waiting_nanoseconds += totals.waiting_nanoseconds;
    if (!coll_gpu_report_wanted && *coll_gpu_report_file == '\0') {
        return;
    }

    bool staged = outcome->path == COLL_GPU_PATH_STAGED;
    bool on_gpu = outcome->path == COLL_GPU_PATH_ZERO_COPY ||
                  outcome->path == COLL_GPU_PATH_BANKED || outcome->path == COLL_GPU_PATH_NETWORK;
    bool by_kernel = on_gpu && outcome->policy.strategy != COLL_GPU_ENGINE;
    coll_gpu_row_key_t key = {.collective = entry->call->collective->id,
                              .form = entry->call->form,
                              .path = outcome->path,
                              .strategy = on_gpu ? outcome->policy.strategy : COLL_GPU_NO_STRATEGY,
                              .mapping =
                                  by_kernel ? outcome->policy.mapping : COLL_GPU_NO_GRID_MAPPING,
                              .reason = staged || on_gpu ? outcome->reason : COLL_GPU_NO_REASON};

    add_row(&(coll_gpu_row_t){key, algorithm_name(outcome), entry->bin,
                              coll_gpu_services.name(entry->comm), totals});
    rows.saw_device |= on_gpu || staged;
}

/* The component has several lives under MPI Sessions, and each has its own file. */
static bool name_file(int world_rank, int life, char path[PATH_MAX])
{
    const char *given = coll_gpu_report_file;
    const char *base = strrchr(given, '/') != NULL ? strrchr(given, '/') + 1 : given;
    const char *dot = strrchr(base, '.');
    const char *extension = dot != NULL && dot != base ? dot : base + strlen(base);
    char tag[48] = "";

    if (coll_gpu_report_spawned) {
        snprintf(tag, sizeof tag, ".%d.spawned-%ld", world_rank, (long)getpid());
    } else if (life > 1) {
        snprintf(tag, sizeof tag, ".%d.%d", world_rank, life);
    } else if (world_rank > 0) {
        snprintf(tag, sizeof tag, ".%d", world_rank);
    }
    return snprintf(path, PATH_MAX, "%.*s%s%s", (int)(extension - given), given, tag, extension) <
           PATH_MAX;
}

int coll_gpu_report_check_file(int world_rank)
{
    char path[PATH_MAX];
    struct stat status;

    if (!name_file(world_rank, 1, path)) {
        return ENAMETOOLONG;
    }
    if (stat(coll_gpu_report_file, &status) == 0 && S_ISDIR(status.st_mode)) {
        return EISDIR;
    }
    if (access(path, W_OK) == 0) {
        return 0;
    }
    return errno == ENOENT && path[strlen(path) - 1] != '/' && access(dirname(path), W_OK) == 0
               ? 0
               : errno;
}

static bool write_file(int life)
{
    char path[PATH_MAX];

    name_file(rows.world_rank, life, path);
    FILE *file = fopen(path, "w");
    bool written = file != NULL;
    if (written) {
        coll_gpu_print_json(file, &rows);
        written = !ferror(file);
        written &= fclose(file) == 0;
    }
    if (!written) {
        fprintf(stderr, "coll/gpu: %s (coll_gpu_report_file): %s. The report follows here.\n", path,
                strerror(errno));
    }
    return written;
}

/* One write, so that the tables of several ranks do not mingle. */
static void write_tables(void)
{
    char *text = NULL;
    size_t length = 0;
    FILE *page = open_memstream(&text, &length);

    if (page != NULL) {
        coll_gpu_print_tables(page, &rows);
        fclose(page);
        fwrite(text, 1, length, stderr);
        free(text);
    }
}

void coll_gpu_report_flush(int world_rank, bool even_if_empty)
{
    static int lives;

    if (rows.count == 0 && !even_if_empty) {
        return;
    }
    lives++;
    rows.world_rank = world_rank;
    if (rows.saw_device || world_rank == 0) {
        bool lost = *coll_gpu_report_file != '\0' && !write_file(lives);

        if (coll_gpu_report_wanted || lost) {
            write_tables();
        }
    }
    for (size_t i = 0; i < rows.count; i++) {
        free((char *)rows.row[i].communicator);
    }
    free(rows.row);
    rows = (coll_gpu_rows_t){0};
    capacity = 0;
}
