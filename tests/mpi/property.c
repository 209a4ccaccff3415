/*
 * The property test: any collective call that MPI allows gives the reference's bytes, touches no
 * others, and takes the documented path. Cases are independent, so one can be replayed alone.
 */
#include "check.h"
#include "churn.h"
#include "random.h"
#include "trial.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

static const char usage[] =
    "usage: mpirun -n RANKS --mca coll gpu property [OPTION]...\n"
    "  --seed N     which sequence of cases (default: COLL_GPU_TEST_SEED, or 1)\n"
    "  --cases N    how many of them (default: COLL_GPU_TEST_CASES, or 500)\n"
    "  --first N    the number of the first (default: 0)\n"
    "  --spread     deal the ranks out over all devices\n"
    "  --churn      give the second 20 cases of each 100 allocations that are used once\n"
    "  --may-stage  accept staging, as under algorithms that stage\n"
    "  --no-ipc     expect the paths of GPUs that cannot map each other's memory\n"
    "  --links      accept those of GPUs with PCIe or a faulty link between some of them\n"
    "  --network    draw again until two cases in three may take the network path\n"
    "  --any-path   accept every path, as under algorithms that choose one for each rank\n"
    "  --only NAME  draw only this collective; may be given again\n"
    "  --neighbors  draw only cases that begin with a neighborhood collective\n"
    "  --blocking   draw only cases that begin with a blocking call\n"
    "  --whole      draw only cases on all ranks\n"
    "  --stock      use pageable memory and ask for no path, to check the reference itself\n";

typedef struct options {
    uint64_t seed;
    uint64_t cases;
    uint64_t first;
    int spread;
    int churn;
    int may_stage;
    int no_ipc;
    int links;
    int network;
    int any_path;
    unsigned only; /* a bit for each collective, or 0 for all */
    int neighbors;
    int blocking;
    int whole;
    int stock;
} options_t;

enum {
    MOST_LATER_CALLS = 4
};

/* The tally has a place for each path, and these. */
enum {
    UNMAPPED_AS_NEW = PATHS, /* which would be zero-copy on buffers that are kept */
    ELSEWHERE,               /* another rank counts the case */
    PLACES
};

static uint64_t parse_number(const char *name, const char *text)
{
    char *end;
    errno = 0;
    const uint64_t number = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)text[0]) || *end || errno) {
        fprintf(stderr, "property: %s wants a whole number, not \"%s\"\n", name, text);
        exit(2);
    }
    return number;
}

static collective_t parse_collective(const char *text)
{
    for (collective_t collective = 0; collective < COLLECTIVES; collective++) {
        if (strcasecmp(text, collective_names[collective]) == 0) {
            return collective;
        }
    }
    fprintf(stderr, "property: --only wants a collective, not \"%s\"\n", text);
    exit(2);
}

static uint64_t from_environment(const char *name, uint64_t otherwise)
{
    const char *text = getenv(name);
    return text && *text ? parse_number(name, text) : otherwise;
}

static options_t parse_options(int argc, char **argv)
{
    options_t options = {.seed = from_environment("COLL_GPU_TEST_SEED", 1),
                         .cases = from_environment("COLL_GPU_TEST_CASES", 500)};
    const struct option known[] = {{"seed", required_argument, NULL, 's'},
                                   {"cases", required_argument, NULL, 'c'},
                                   {"first", required_argument, NULL, 'f'},
                                   {"spread", no_argument, &options.spread, 1},
                                   {"churn", no_argument, &options.churn, 1},
                                   {"may-stage", no_argument, &options.may_stage, 1},
                                   {"no-ipc", no_argument, &options.no_ipc, 1},
                                   {"links", no_argument, &options.links, 1},
                                   {"network", no_argument, &options.network, 1},
                                   {"any-path", no_argument, &options.any_path, 1},
                                   {"only", required_argument, NULL, 'o'},
                                   {"whole", no_argument, &options.whole, 1},
                                   {"neighbors", no_argument, &options.neighbors, 1},
                                   {"blocking", no_argument, &options.blocking, 1},
                                   {"stock", no_argument, &options.stock, 1},
                                   {0}};
    int letter;
    while ((letter = getopt_long(argc, argv, "", known, NULL)) != -1 && letter != '?') {
        if (letter == 's') {
            options.seed = parse_number("--seed", optarg);
        } else if (letter == 'c') {
            options.cases = parse_number("--cases", optarg);
        } else if (letter == 'f') {
            options.first = parse_number("--first", optarg);
        } else if (letter == 'o') {
            options.only |= 1U << parse_collective(optarg);
        }
    }
    if (letter == '?' || optind < argc) {
        fputs(usage, stderr);
        exit(2);
    }
    return options;
}

/* Each size starts at another world rank, so ranks change roles and small cases run abreast. */
static int place_among(int ranks, int rank)
{
    return (rank + ranks * (ranks + 1) / 2) % world_size();
}

static void create_communicators(int max_ranks, MPI_Comm *comms)
{
    for (int ranks = 1; ranks <= max_ranks; ranks++) {
        const int place = place_among(ranks, world_rank());
        CHECK_MPI(MPI_Comm_split(MPI_COMM_WORLD, place < ranks ? 0 : MPI_UNDEFINED, place,
                                 &comms[ranks]));
    }
}

static void locate(const options_t *options, scenario_t *scenario)
{
    int world_ranks[MAX_RANKS];
    if (options->stock) {
        return;
    }
    for (int rank = 0; rank < world_size(); rank++) {
        if (place_among(scenario->ranks, rank) < scenario->ranks) {
            world_ranks[place_among(scenario->ranks, rank)] = rank;
        }
    }
    const site_t site = site_of(scenario->ranks, world_ranks);
    scenario_locate(scenario, &site);
}

static scenario_t draw_case(const options_t *options, uint64_t number, int max_ranks)
{
    for (uint64_t seed = random_at(options->seed, number);;) {
        scenario_t scenario = scenario_draw(seed, max_ranks);
        locate(options, &scenario);
        if ((!options->only || options->only & 1U << scenario.collective) &&
            (!options->neighbors || scenario_is_neighborhood(&scenario)) &&
            (!options->whole || scenario.ranks == max_ranks) &&
            (!options->blocking || scenario.form == BLOCKING) &&
            (!options->network || number % 3 == 0 ||
             model_paths(&scenario, 0) & PATH_SET(PATH_NETWORK))) {
            return scenario;
        }
        seed = random_at(scenario.seed, 1);
    }
}

static bool has_new_buffers(const options_t *options, uint64_t number)
{
    return options->churn && number % 100 / 20 == 1;
}

/* A communicator's first device call would map even a new buffer. */
static void begin_new_buffers(int max_ranks, const MPI_Comm *comms)
{
    for (int ranks = 2; ranks <= max_ranks; ranks++) {
        const scenario_t first = scenario_among(ranks, ALLREDUCE, BLOCKING, 1, MEMORY_POOL);
        if (comms[ranks] != MPI_COMM_NULL) {
            trial_run(&first, comms[ranks], place_among(ranks, world_rank()));
        }
    }
    churn_begin();
}

/* Fits one of a case's calls to the options, and names it for a failure. */
static void prepare_call(const options_t *options, uint64_t number, int call, int rank,
                         scenario_t *scenario)
{
    scenario->new_buffers = has_new_buffers(options, number);
    scenario->fallback = options->any_path    ? FALLBACK_UNKNOWN
                         : options->may_stage ? FALLBACK_POSSIBLE
                         : options->no_ipc    ? FALLBACK_NO_IPC
                         : options->links     ? FALLBACK_LINKS
                                              : FALLBACK_NONE;
    if (options->stock) {
        scenario_set_memory(scenario, MEMORY_PAGEABLE);
    }
    scenario_avoid_stock_bugs(scenario);
    check_case(
        "call %d of case %" PRIu64 ", as rank %d: %s\nreplay on %d ranks, with the same MCA "
        "parameters and other options: property --seed %" PRIu64 " --first %" PRIu64 " --cases 1",
        call, number, rank, scenario_describe(scenario), world_size(), options->seed, number);
}

static path_t run_call(const options_t *options, const scenario_t *scenario, MPI_Comm comm,
                       int rank)
{
    if (options->stock) {
        trial_run_stock(scenario, comm, rank);
        return PATH_UNCOUNTED;
    }
    return trial_run(scenario, comm, rank);
}

/* Components run ahead of each other in neighborhood calls, and meet again in the others. */
static void run_later_calls(const options_t *options, uint64_t number, const scenario_t *first,
                            MPI_Comm comm, int rank)
{
    uint64_t random = random_at(first->seed, 2);
    const int calls = random_below(&random, MOST_LATER_CALLS + 1);
    for (int call = 1; call <= calls; call++) {
        scenario_t scenario = scenario_draw_after(random_next(&random), first);
        locate(options, &scenario);
        prepare_call(options, number, call, rank, &scenario);
        run_call(options, &scenario, comm, rank);
    }
}

/* Returns the case's place in the tally, which is that of its first call. */
static int run_case(const options_t *options, uint64_t number, int max_ranks, const MPI_Comm *comms)
{
    scenario_t scenario = draw_case(options, number, max_ranks);
    MPI_Comm parent = comms[scenario.ranks];
    if (parent == MPI_COMM_NULL) {
        return ELSEWHERE;
    }
    const int rank = place_among(scenario.ranks, world_rank());
    prepare_call(options, number, 0, rank, &scenario);

    /* Now and then the call is a communicator's first. */
    const bool fresh = scenario.topology != INTRA || (number % 32 == 0 && !scenario.new_buffers);
    MPI_Comm comm = fresh ? scenario_communicator(&scenario, parent) : parent;
    const path_t path = run_call(options, &scenario, comm, rank);
    if (scenario_is_neighborhood(&scenario) && !scenario.new_buffers) {
        run_later_calls(options, number, &scenario, comm, rank);
    }
    if (fresh) {
        CHECK_MPI(MPI_Comm_free(&comm));
    }
    scenario.new_buffers = false;
    const bool for_novelty = (PATH_SET(path) & UNMAPPED_PATHS) &&
                             model_paths(&scenario, rank) == PATH_SET(PATH_ZERO_COPY);
    return rank != 0 ? ELSEWHERE : for_novelty ? UNMAPPED_AS_NEW : (int)path;
}

static void summarize(const options_t *options, const int *own_tally)
{
    int tally[PLACES];
    check_case("the summary");
    CHECK_MPI(MPI_Reduce(own_tally, tally, PLACES, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD));
    if (world_rank() == 0) {
        printf("seed %" PRIu64 ": %" PRIu64 " cases passed:", options->seed, options->cases);
        for (int path = 0; path < PATHS; path++) {
            printf(" %d %s,", tally[path], path_names[path]);
        }
        printf(" %d new buffer\n", tally[UNMAPPED_AS_NEW]);
    }
}

int main(int argc, char **argv)
{
    const options_t options = parse_options(argc, argv);
    check_init(MPI_THREAD_SINGLE);
    if (!options.stock) {
        gpu_open(options.spread ? world_rank() : 0);
        paths_open();
        site_open();
        CHECK(!options.network || site_of_world().nodes > 1);
        CHECK(!options.churn || (world_size() > 1 && site_of_world().nodes == 1));
    }
    const int max_ranks = world_size() < MAX_RANKS ? world_size() : MAX_RANKS;
    MPI_Comm comms[MAX_RANKS + 1];
    create_communicators(max_ranks, comms);

    int tally[PLACES] = {0};
    bool churning = false;
    for (uint64_t number = options.first; number - options.first < options.cases; number++) {
        if (has_new_buffers(&options, number) && !churning) {
            begin_new_buffers(max_ranks, comms);
        } else if (churning && !has_new_buffers(&options, number)) {
            churn_end();
        }
        churning = has_new_buffers(&options, number);
        if (churning || number % 200 == 0) {
            buffer_free_unused();
        }
        tally[run_case(&options, number, max_ranks, comms)]++;
    }
    if (churning) {
        churn_end();
    }
    summarize(&options, tally);

    for (int ranks = 1; ranks <= max_ranks; ranks++) {
        if (comms[ranks] != MPI_COMM_NULL) {
            CHECK_MPI(MPI_Comm_free(&comms[ranks]));
        }
    }
    if (options.stock) {
        buffer_free_unused();
    } else {
        paths_close();
        gpu_close();
    }
    return MPI_Finalize();
}
