#include "coll_gpu/report/rows.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool coll_gpu_timing;
unsigned long long coll_gpu_calls_by_path[COLL_GPU_PATH_COUNT];
unsigned long long coll_gpu_bytes_by_path[COLL_GPU_PATH_COUNT];
unsigned long long coll_gpu_network_bytes;
unsigned long long coll_gpu_call_nanoseconds;
unsigned long long coll_gpu_waiting_nanoseconds;

static bool prints;
static char file_name[PATH_MAX]; /* absolute, since the program may change its directory */
static bool spawned;
static bool is_first;

static coll_gpu_rows_t rows;

static int compare_rows(const void *left, const void *right)
{
    const coll_gpu_row_t *a = left;
    const coll_gpu_row_t *b = right;
    int order = memcmp(&a->key, &b->key, sizeof a->key);

    order = order != 0 ? order : strcmp(a->algorithm, b->algorithm);
    order = order != 0 ? order : (int)a->bin - (int)b->bin;
    return order != 0 ? order : strcmp(a->communicator, b->communicator);
}

static void add_row(const coll_gpu_row_t *row)
{
    if (rows.count > 0 && (rows.latest == NULL || compare_rows(rows.latest, row) != 0)) {
        rows.latest = bsearch(row, rows.row, rows.count, sizeof *row, compare_rows);
    }
    if (rows.latest != NULL) {
        coll_gpu_totals_add(&rows.latest->totals, &row->totals);
        return;
    }
    coll_gpu_row_t *grown = coll_gpu_grow(rows.row, rows.count, sizeof *row, &rows.capacity);
    char *name = grown != NULL ? strdup(row->communicator) : NULL;

    rows.row = grown != NULL ? grown : rows.row;
    if (name != NULL) {
        size_t place = rows.count++;

        for (; place > 0 && compare_rows(&grown[place - 1], row) > 0; place--) {
            grown[place] = grown[place - 1];
        }
        grown[place] = *row;
        grown[place].communicator = name;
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

void coll_gpu_report_timed(coll_gpu_comm_t *comm, const coll_gpu_call_t *call, uint64_t bytes,
                           coll_gpu_bin_t bin, const coll_gpu_outcome_t *outcome,
                           coll_gpu_times_t times)
{
    coll_gpu_totals_t totals = {.calls = 1, .bytes = bytes};

    if (times.started_at != 0) { /* a tool may have turned the timing on since */
        totals.nanoseconds = (uint64_t)(coll_gpu_nanoseconds() - times.started_at);
        totals.watched_calls = times.arrived_at != 0;
        totals.waiting_nanoseconds =
            coll_gpu_max(times.arrived_at, times.started_at) - times.started_at;
    }
    coll_gpu_call_nanoseconds += totals.nanoseconds;
    coll_gpu_waiting_nanoseconds += totals.waiting_nanoseconds;
    if (!prints && *file_name == '\0') {
        return;
    }

    bool on_host = outcome->path == COLL_GPU_PATH_HOST;
    bool on_gpu = outcome->path < COLL_GPU_PATH_STAGED;
    bool by_kernel = on_gpu && outcome->policy.strategy != COLL_GPU_ENGINE;
    coll_gpu_reason_t why_on_host = bytes > 0 ? COLL_GPU_HOST_BUFFER : COLL_GPU_NO_DATA;
    coll_gpu_row_key_t key = {.collective = call->collective->id,
                              .form = call->form,
                              .path = outcome->path,
                              .strategy = on_gpu ? outcome->policy.strategy : COLL_GPU_NO_STRATEGY,
                              .mapping =
                                  by_kernel ? outcome->policy.mapping : COLL_GPU_NO_GRID_MAPPING,
                              .reason = on_host ? why_on_host : outcome->reason,
                              .allocator = outcome->allocator};

    add_row(
        &(coll_gpu_row_t){key, algorithm_name(outcome), bin, coll_gpu_services.name(comm), totals});
    rows.saw_device |= !on_host;
}

/* The component has several lives under MPI Sessions, and each has its own file. */
static bool name_file(int life, char path[PATH_MAX])
{
    const char *slash = strrchr(file_name, '/');
    const char *base = slash != NULL ? slash + 1 : file_name;
    const char *dot = strrchr(base, '.');
    const char *extension = dot != NULL && dot != base ? dot : base + strlen(base);
    char tag[48] = "";

    if (spawned) {
        snprintf(tag, sizeof tag, ".%d.spawned-%ld", rows.world_rank, (long)getpid());
    } else if (life > 1) {
        snprintf(tag, sizeof tag, ".%d.%d", rows.world_rank, life);
    } else if (rows.world_rank > 0) {
        snprintf(tag, sizeof tag, ".%d", rows.world_rank);
    }
    return snprintf(path, PATH_MAX, "%.*s%s%s", (int)(extension - file_name), file_name, tag,
                    extension) < PATH_MAX;
}

/* The errno with which this rank's file could not be written, or 0. */
static int check_file(void)
{
    char path[PATH_MAX];
    struct stat status;

    if (!name_file(1, path)) {
        return ENAMETOOLONG;
    }
    if (stat(file_name, &status) == 0 && S_ISDIR(status.st_mode)) {
        return EISDIR;
    }
    if (access(path, W_OK) == 0) {
        return 0;
    }
    return errno == ENOENT && path[strlen(path) - 1] != '/' && access(dirname(path), W_OK) == 0
               ? 0
               : errno;
}

bool coll_gpu_report_begin(int world_rank, bool is_spawned, bool print_tables, const char *file)
{
    char *directory = *file != '\0' && *file != '/' ? getcwd(NULL, 0) : NULL;
    int length = snprintf(file_name, PATH_MAX, "%s%s%s", directory != NULL ? directory : "",
                          directory != NULL ? "/" : "", file);

    free(directory);
    rows.world_rank = world_rank;
    spawned = is_spawned;
    prints = print_tables;
    is_first = true;
    coll_gpu_timing |= prints || length > 0;
    if (length <= 0) {
        return true;
    }

    int error = length < PATH_MAX ? check_file() : ENAMETOOLONG;
    if (error != 0) {
        fprintf(stderr,
                "coll/gpu: coll_gpu_report_file is \"%s\": %s. Set it to a file that each rank can "
                "write.\n",
                file, strerror(error));
    }
    return error == 0;
}

void coll_gpu_report_warn(const char *text)
{
    if (prints && rows.world_rank == 0) {
        fprintf(stderr, "[coll/gpu 0] %s\n", text);
    }
}

static bool write_file(int life)
{
    char path[PATH_MAX];

    name_file(life, path);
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

void coll_gpu_report_flush(void)
{
    static int lives;

    if (rows.count == 0 && !is_first) {
        return;
    }
    lives++;
    is_first = false;
    if (rows.saw_device || rows.world_rank == 0) {
        bool lost = *file_name != '\0' && !write_file(lives);

        if (prints || lost) {
            write_tables();
        }
    }
    for (size_t i = 0; i < rows.count; i++) {
        free((char *)rows.row[i].communicator);
    }
    free(rows.row);
    rows = (coll_gpu_rows_t){.world_rank = rows.world_rank};
}
