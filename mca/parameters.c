/*
 * The MCA parameters: their table, and the settings that they give.
 *
 * All are registered as strings and parsed by the engine: Open MPI's own parser takes
 * "abc" for 0, and answers a bad name by dropping the component.
 */
#include "mca/coll_gpu.h"

#include "coll_gpu/memory/ipc.h"
#include "coll_gpu/report/report.h"
#include "mca/parsing.h"

#include <ctype.h>

#define FIELD(field) offsetof(coll_gpu_settings_t, field), sizeof(((coll_gpu_settings_t *)0)->field)
#define FOR_EACH_BIN "Give one value for both size bins, or SMALL,LARGE"
#define ANY_SIZE .most = UINT64_MAX, .wanted = "a size such as 65536, 64k or 64KiB"

static const char *const protocols[] = {"auto", "direct", "concurrent"};
static const char *const network_memories[] = {"auto", "device", "host"};

static const mca_coll_gpu_parameter_t common[] = {
    {"protocol", "auto", NAME, FIELD(protocol), .writable = true,
     .choices = {NULL, protocols, COLL_GPU_LENGTH(protocols)},
     .wanted = "auto, direct or concurrent",
     .help = "How a blocking call runs within a node: as one kernel for each GPU on all ranks' "
             "buffers (direct), or as a kernel for each rank on its own (concurrent). auto is "
             "concurrent for memory that is not mapped, where the ranks' kernels can run together"},
    {"copy_strategy", "direct", PER_BIN, FIELD(strategy), .writable = true,
     .choices = {NULL, coll_gpu_strategy_names, COLL_GPU_NO_STRATEGY},
     .help = "How the GPU moves data: by loads into registers (direct), by cuMemcpyAsync (engine), "
             "or through shared memory (the rest). " FOR_EACH_BIN},
    {"grid_mapping", "strip_mine", PER_BIN, FIELD(mapping), .writable = true,
     .choices = {NULL, coll_gpu_mapping_names, COLL_GPU_NO_GRID_MAPPING},
     .help = "Which tiles a block takes: those a grid apart, consecutive ones, or the next in a "
             "queue. " FOR_EACH_BIN},
    {"coalesce", "1", PER_BIN, FIELD(coalesce), .writable = true,
     .help = "Whether moves that adjoin in both source and target merge into one. " FOR_EACH_BIN},
    {"bank_size", "44m", SIZE, FIELD(bank_bytes), .least = 4096, .most = UINT64_MAX,
     .wanted = "a size of 4k or more, such as 64m or 64MiB",
     .help = "Device memory, in each process that needs it, through which buffers pass that peers "
             "cannot map, such as pool, managed and pinned memory, and irregular datatypes. As "
             "much again may hold packed datatypes for a CUDA-aware Open MPI"},
    {"host_bank_size", "32m", SIZE, FIELD(host_bank_bytes), .most = 1024 * COLL_GPU_MIB,
     .wanted = "a size from 0 to 1g, such as 8m or 8MiB",
     .help = "Pinned host memory that takes the place of the device bank in a call that fits it, "
             "where ranks share a GPU without MPS, and in large_extra_topo. 0 for none"},
    {"new_buffer_max", "4m", SIZE, FIELD(new_buffer_max), ANY_SIZE,
     .help = "Largest buffer that goes through the bank when it is first seen, in a program whose "
             "buffers are seldom used twice. 0 maps every buffer at once"},
    {"ipc", "1", SWITCH, FIELD(ipc), .wanted = "1 or 0",
     .help = "If 0, no rank maps another's device memory, and calls go through the host"},
    {"ipc_cache", "auto", BUDGET, FIELD(ipc_cache_bytes),
     .wanted = "auto, 0, or a size such as 4g or 4GiB",
     .help = "How much of its peers' device memory a process keeps mapped between calls. auto is "
             "an eighth of each GPU. 0 keeps no mapping past its call, as CUDA's documentation "
             "asks, and is slower"},
    {"fragment_size", "1m", SIZE, FIELD(fragment_bytes), .least = 4096, .most = 64 * COLL_GPU_MIB,
     .wanted = "a size from 4k to 64m, such as 1m or 1MiB", .writable = true,
     .help = "About what a GPU's leader sends at a time, in the pipeline of a call across nodes"},
    {"network_memory", "auto", NAME, FIELD(network_memory),
     .choices = {NULL, network_memories, COLL_GPU_LENGTH(network_memories)},
     .wanted = "auto, device or host",
     .help = "Where fragments lie while they cross the network. With auto that is device memory if "
             "the transport is UCX 1.19 or later and handles it, and else pinned host memory. "
             "device is not checked, and crashes a transport that cannot take it. With host, Open "
             "MPI is never given your device buffers either"},
    {"reproducible", "0", SWITCH, FIELD(reproducible), .wanted = "1 or 0",
     .help = "If 1, the bits of a floating-point sum or product do not depend on the size of the "
             "call, on any path. Short calls across nodes are then slower"},
    {"wait_default_stream", "1", SWITCH, FIELD(wait_default_stream), .wanted = "1 or 0",
     .help = "If 1, a call first waits for the work that is on the legacy default stream. 0 is for "
             "programs that synchronize for themselves, and keep other work on that stream"},
    {"timeout", "0", DURATION, FIELD(timeout_ns), .writable = true,
     .wanted = "0 for none, or a time such as 30, 30s, 500ms or 10m",
     .help = "Seconds that a call may last. Then it names the ranks that have not arrived, and "
             "fails, as do all later calls on its communicator. 0 for no limit"},
    {"verify", "0", SWITCH, FIELD(verify), .wanted = "1 or 0",
     .help = "If 1, each call that the GPU runs is made again on the host by the stock component, "
             "and fails if the results differ. Slow"},
    {"strict", "0", SWITCH, FIELD(strict), .wanted = "1 or 0",
     .help =
         "If 1, a call on device buffers that falls back to a slower path fails, with the reason"},
    {"topology", "", TOPOLOGY, FIELD(topology),
     .wanted = "NODE or NODE:GPU for each rank in turn, such as 0,0,1,1 or 0:0,0:1",
     .help =
         "For testing: splits a machine into pretend nodes and GPUs. A list of NODE or NODE:GPU "
         "numbers for the ranks in turn, repeated as needed"},
    {"slots", "auto", SIZE, FIELD(slots), .automatic = true, .least = 1, .most = 1024,
     .wanted = "auto, or a number from 1 to 1024",
     .help = "Nonblocking calls that can be under way at once on a communicator; more wait their "
             "turn. auto is 8, or 4 beyond 8 ranks"},
};

int mca_coll_gpu_priority;
char *mca_coll_gpu_exclude;
bool mca_coll_gpu_has_topology;

static char *priority_text;
static char *report_text;
static char *report_file;
static mca_coll_gpu_parameter_t
    parameters[COLL_GPU_LENGTH(common) + 2 * (size_t)COLL_GPU_COLLECTIVE_COUNT];
static size_t parameter_count;
static coll_gpu_settings_t first_settings; /* as they were in MPI_Init */

static int add_text(const char *name, mca_base_var_info_lvl_t level, bool writable, char **storage,
                    char *default_text, const char *help)
{
    *storage = default_text; /* Open MPI makes its own copy */
    return mca_base_component_var_register(
        &mca_coll_gpu_component.collm_version, name, help, MCA_BASE_VAR_TYPE_STRING, NULL, 0,
        writable ? MCA_BASE_VAR_FLAG_SETTABLE : 0, level,
        writable ? MCA_BASE_VAR_SCOPE_ALL_EQ : MCA_BASE_VAR_SCOPE_READONLY, storage);
}

static void add_parameter(const mca_coll_gpu_parameter_t *model)
{
    mca_coll_gpu_parameter_t *parameter = &parameters[parameter_count++];
    char words[LONGEST_LIST];
    char help[2 * LONGEST_LIST];

    *parameter = *model;
    mca_coll_gpu_list_words(parameter, words);
    snprintf(help, sizeof help, "%s%s%s", model->help, *words != '\0' ? ". One of: " : "", words);
    int index = add_text(parameter->name, OPAL_INFO_LVL_5, model->writable, &parameter->text,
                         model->text, help);
    mca_base_var_get(index, &parameter->variable);
}

static void add_collective(const coll_gpu_collective_t *collective)
{
    if (collective->algorithms == NULL) {
        return;
    }
    const char *name = coll_gpu_collective_name(collective->id);
    mca_coll_gpu_parameter_t algorithm = {
        "",
        "auto",
        PER_BIN,
        FIELD(algorithm[collective->id]),
        .writable = true,
        .choices = {.algorithms = collective->algorithms},
        .help =
            "The algorithm: auto, one name for all sizes, or SMALL,LARGE for the two size bins"};
    mca_coll_gpu_parameter_t small_max = {
        "",
        "auto",
        SIZE,
        FIELD(small_max[collective->id]),
        .writable = true,
        .automatic = true,
        .most = UINT64_MAX,
        .wanted = "auto, or a size such as 65536, 64k or 64KiB",
        .help = "Largest block, in bytes, of a call in the small bin. auto goes by the bytes of "
                "all its blocks, and by whether its ranks span GPUs or nodes"};

    while (collective->algorithms[algorithm.choices.count].name != NULL) {
        algorithm.choices.count++;
    }
    snprintf(algorithm.name, sizeof algorithm.name, "%s_algorithm", name);
    snprintf(small_max.name, sizeof small_max.name, "%s_small_max", name);
    add_parameter(&algorithm);
    add_parameter(&small_max);
}

int mca_coll_gpu_register_parameters(void)
{
    add_text(
        "priority", OPAL_INFO_LVL_6, false, &priority_text, "95",
        "Priority of the component, up to 100. It must outrank every component that cannot take "
        "device buffers. A negative value turns it off");
    add_text("report", OPAL_INFO_LVL_1, false, &report_text, "0",
             "If 1, print at MPI_Finalize the calls, bytes, algorithm and path of each collective, "
             "the reason for each fallback, and the time in each");
    add_text("report_file", OPAL_INFO_LVL_1, false, &report_file, "",
             "A file to which MPI_Finalize writes the report as JSON. Each rank but 0 puts its "
             "number before the extension");
    add_text("exclude", OPAL_INFO_LVL_3, false, &mca_coll_gpu_exclude, "",
             "Stock components to leave out under \"--mca coll gpu\", separated by commas. That "
             "flag replaces any list that the site has set");

    parameter_count = 0;
    for (size_t i = 0; i < COLL_GPU_LENGTH(common); i++) {
        add_parameter(&common[i]);
    }
#define X(name, family) add_collective(&coll_gpu_##name);
    COLL_GPU_COLLECTIVES(X, X)
#undef X
    mca_coll_gpu_register_counters();
    return OMPI_SUCCESS;
}

/* A field whose text is bad stays as it is. */
static bool read_setting(const mca_coll_gpu_parameter_t *parameter, coll_gpu_settings_t *settings)
{
    uint64_t field = 0;
    bool good = mca_coll_gpu_parse(parameter, &field);

    if (good) {
        memcpy((char *)settings + parameter->offset, &field, parameter->bytes);
    }
    return good;
}

/* The same for any order, letter case and separators. */
static uint64_t hash_names(const char *list)
{
    uint64_t sum = 0;
    uint64_t word = 0;

    for (; *list != '\0'; list++) {
        if (isalnum((unsigned char)*list)) {
            word = word * 131 + (uint64_t)tolower((unsigned char)*list);
        } else {
            sum += word * word;
            word = 0;
        }
    }
    return sum + word * word;
}

bool mca_coll_gpu_read_parameters(int world_rank)
{
    mca_coll_gpu_parameter_t report = {"report", report_text, SWITCH, .wanted = "1 or 0"};
    mca_coll_gpu_parameter_t priority = {"priority", priority_text, PRIORITY,
                                         .wanted = "a number up to 100, or to -1 for off"};
    bool prints = false;

    if (world_rank == 0) {
        mca_coll_gpu_name_unknown_settings();
    }
    bool good = mca_coll_gpu_parse(&report, &prints);
    good &= mca_coll_gpu_parse(&priority, &mca_coll_gpu_priority);
    good &= coll_gpu_report_begin(world_rank, getenv("OMPI_PARENT_PORT") != NULL, prints,
                                  or_empty(report_file));
    for (size_t i = 0; i < parameter_count; i++) {
        good &= read_setting(&parameters[i], &first_settings);
        if (parameters[i].kind == TOPOLOGY) {
            coll_gpu_parse_topology(or_empty(parameters[i].text), world_rank, &coll_gpu_placement,
                                    &(uint64_t){0});
        }
    }
    first_settings.excluded = hash_names(or_empty(mca_coll_gpu_exclude));
    mca_coll_gpu_has_topology = first_settings.topology != 0;
    coll_gpu_ipc_cache_bytes = first_settings.ipc_cache_bytes;
    return good;
}

/* Parsing them all, and not just those that a tool has set, would double a communicator's cost. */
void mca_coll_gpu_current_settings(coll_gpu_settings_t *settings)
{
    bool good = true;

    memcpy(settings, &first_settings, sizeof *settings); /* padding too, as it is sent to others */
    for (size_t i = 0; i < parameter_count; i++) {
        const mca_base_var_t *variable = parameters[i].variable;

        if (variable != NULL && variable->mbv_source == MCA_BASE_VAR_SOURCE_SET) {
            good &= read_setting(&parameters[i], settings);
        }
    }
    if (!good) {
        fputs("coll/gpu: the new communicator has the value from MPI_Init instead.\n", stderr);
    }
}

const char *mca_coll_gpu_settings_differ(const coll_gpu_settings_t *a, const coll_gpu_settings_t *b)
{
    for (size_t i = 0; i < parameter_count; i++) {
        size_t offset = parameters[i].offset;

        if (memcmp((const char *)a + offset, (const char *)b + offset, parameters[i].bytes) != 0) {
            return parameters[i].name;
        }
    }
    return a->excluded != b->excluded ? "exclude" : NULL;
}
