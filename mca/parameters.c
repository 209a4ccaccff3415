/*
 * The MCA parameters and the MPI_T counters.
 *
 * All are registered as strings and parsed by the engine: Open MPI's own parser takes
 * "abc" for 0, and answers a bad name by dropping the component.
 */
#include "mca/coll_gpu.h"

#include <opal/mca/base/mca_base_pvar.h>

#include "coll_gpu/report.h"
#include "coll_gpu/util.h"
#include "mca/collectives.h"

#define SMALLEST_BANK 4096
#define LARGEST_HOST_BANK (1024 * COLL_GPU_MIB)
#define MOST_SLOTS 1024

int mca_coll_gpu_priority;
char *mca_coll_gpu_exclude;

static struct {
    char *priority;
    char *report;
    char *strategy;
    char *bank_size;
    char *host_bank_size;
    char *slots;
    char *small_max[COLL_GPU_COLLECTIVE_COUNT];
} given;

static const coll_gpu_collective_t *const collectives[] = {
#define X(name) &coll_gpu_##name,
    COLL_GPU_COLLECTIVES(X)
#undef X
};

static bool has_bins(int id)
{
    return collectives[id]->algorithm[COLL_GPU_SMALL] != NULL;
}

static void name_small_max(int id, char *name, size_t size)
{
    snprintf(name, size, "%s_small_max", coll_gpu_collective_name(id));
}

static void add_text(const char *name, mca_base_var_info_lvl_t level, char **storage,
                     char *default_text, const char *help)
{
    *storage = default_text; /* Open MPI makes its own copy */
    mca_base_component_var_register(&mca_coll_gpu_component.collm_version, name, help,
                                    MCA_BASE_VAR_TYPE_STRING, NULL, 0, 0, level,
                                    MCA_BASE_VAR_SCOPE_READONLY, storage);
}

static void add_counter(coll_gpu_path_t path, const char *name, const char *help)
{
    mca_base_component_pvar_register(
        &mca_coll_gpu_component.collm_version, name, help, OPAL_INFO_LVL_4,
        MCA_BASE_PVAR_CLASS_COUNTER, MCA_BASE_VAR_TYPE_UNSIGNED_LONG_LONG, NULL,
        MCA_BASE_VAR_BIND_NO_OBJECT, MCA_BASE_PVAR_FLAG_READONLY | MCA_BASE_PVAR_FLAG_CONTINUOUS,
        NULL, NULL, NULL, &coll_gpu_calls_by_path[path]);
}

int mca_coll_gpu_register_parameters(void)
{
    add_text(
        "priority", OPAL_INFO_LVL_6, &given.priority, "95",
        "Priority of the component, up to 100. It must outrank every component that cannot take "
        "device buffers. A negative value turns it off");
    add_text("report", OPAL_INFO_LVL_1, &given.report, "0",
             "If 1, print at MPI_Finalize the calls, bytes, algorithm and path of each collective, "
             "and the reason for each fallback");
    add_text("exclude", OPAL_INFO_LVL_3, &mca_coll_gpu_exclude, "",
             "Stock components to leave out under \"--mca coll gpu\", separated by commas. That "
             "flag replaces any list that the site has set");
    add_text("copy_strategy", OPAL_INFO_LVL_5, &given.strategy, "direct",
             "How the GPU moves data: direct (loads into registers), single_elected (one thread's "
             "asynchronous copy into shared memory) or engine (cuMemcpyAsync, for contiguous "
             "copies; the rest is direct)");
    add_text("bank_size", OPAL_INFO_LVL_5, &given.bank_size, "64m",
             "Device memory, in each process that needs it, through which buffers pass that peers "
             "cannot map: pool, virtual, managed and pinned memory, and irregular datatypes");
    add_text("host_bank_size", OPAL_INFO_LVL_5, &given.host_bank_size, "32m",
             "Pinned host memory that takes the place of the device bank in a call that fits it, "
             "where ranks share a GPU without MPS: copies to and from the host need no turn on the "
             "GPU. 0 keeps device data on the device");
    add_text("slots", OPAL_INFO_LVL_6, &given.slots, "8",
             "Nonblocking calls that can be under way at once on a communicator; more wait their "
             "turn. Rank 0's value counts");

    for (int id = 0; id < COLL_GPU_COLLECTIVE_COUNT; id++) {
        char name[64];

        if (has_bins(id)) {
            name_small_max(id, name, sizeof name);
            add_text(
                name, OPAL_INFO_LVL_5, &given.small_max[id], "256k",
                "Largest block, in bytes, that takes the small algorithm (one executor for the "
                "node) and not the large one (one for each GPU). Rank 0's value counts");
        }
    }
#define X(constant, name, counter, meaning)                                                        \
    add_counter(COLL_GPU_PATH_##constant, counter, "Collective calls " meaning);
    COLL_GPU_PATHS(X)
#undef X
    return OMPI_SUCCESS;
}

static const char *or_empty(const char *text)
{
    return text != NULL ? text : "";
}

static bool check(bool good, const char *name, const char *text, const char *wanted)
{
    if (!good) {
        fprintf(stderr, "coll/gpu: coll_gpu_%s is \"%s\". Set it to %s.\n", name, or_empty(text),
                wanted);
    }
    return good;
}

static bool parse_within(const char *text, uint64_t least, uint64_t most, uint64_t *value)
{
    return coll_gpu_parse_size(or_empty(text), value) && least <= *value && *value <= most;
}

static bool parse_priority(const char *text, int *priority)
{
    uint64_t size = 0;

    text = or_empty(text) + strspn(or_empty(text), " \t");
    bool good = parse_within(text + (*text == '-'), 0, INT_MAX, &size);
    *priority = *text == '-' ? -(int)size : (int)size;
    return good;
}

bool mca_coll_gpu_read_parameters(void)
{
    coll_gpu_settings_t *settings = &coll_gpu_settings;
    uint64_t slots = 0;
    bool good = check(coll_gpu_parse_switch(or_empty(given.report), &settings->report), "report",
                      given.report, "1 or 0");

    good &= check(parse_priority(given.priority, &mca_coll_gpu_priority), "priority",
                  given.priority, "a number up to 100, or to -1 for off");
    good &= check(coll_gpu_parse_strategy(or_empty(given.strategy), &settings->strategy),
                  "copy_strategy", given.strategy, "direct, single_elected or engine");
    good &= check(parse_within(given.bank_size, SMALLEST_BANK, UINT64_MAX, &settings->bank_bytes),
                  "bank_size", given.bank_size, "a size of 4k or more, such as 64m or 64MiB");
    good &=
        check(parse_within(given.host_bank_size, 0, LARGEST_HOST_BANK, &settings->host_bank_bytes),
              "host_bank_size", given.host_bank_size, "a size from 0 to 1g, such as 8m or 8MiB");
    good &= check(parse_within(given.slots, 1, MOST_SLOTS, &slots), "slots", given.slots,
                  "a number from 1 to 1024");
    settings->slots = (int)slots;

    for (int id = 0; id < COLL_GPU_COLLECTIVE_COUNT; id++) {
        char name[64];

        if (has_bins(id)) {
            name_small_max(id, name, sizeof name);
            good &=
                check(parse_within(given.small_max[id], 0, UINT64_MAX, &settings->small_max[id]),
                      name, given.small_max[id], "a size such as 65536, 64k or 64KiB");
        }
    }
    return good;
}
