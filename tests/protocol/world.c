#include "world.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

shared_t *shared;
const scenario_t *scenario;
process_t processes[MOST_RANKS];

void give_up(const char *why)
{
    fflush(stdout);
    fprintf(stderr, "%s: %s\n", scenario != NULL ? scenario->name : "setting up", why);
    _Exit(EXIT_FAILURE);
}

/* They are the writable segment that has the module's table, less what has been made read-only. */
static int find_variables(struct dl_phdr_info *object, size_t size, void *data)
{
    process_t *rank = data;
    uintptr_t start = 0;
    uintptr_t end = 0;
    bool found = false;

    (void)size;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *part = &object->dlpi_phdr[i];
        uintptr_t low = object->dlpi_addr + part->p_vaddr;

        if (part->p_type == PT_LOAD && (uintptr_t)rank->module - low < part->p_memsz) {
            found = true;
            start = coll_gpu_max(start, low);
            end = low + part->p_memsz;
        } else if (part->p_type == PT_GNU_RELRO) {
            start = coll_gpu_max(start, low + part->p_memsz);
        }
    }
    rank->variables = (char *)(start & ~(sizeof(uint64_t) - 1));
    rank->bytes = coll_gpu_round_up(end - (uintptr_t)rank->variables, sizeof(uint64_t));
    return found;
}

/* The loader shares a file among all who open it, so each rank gets a file of its own. */
static void load_rank(process_t *rank, const char *module)
{
    int original = open(module, O_RDONLY);
    int copy = memfd_create("rank", 0);
    char path[40];

    if (original < 0 || copy < 0) {
        give_up("the ranks' module cannot be read. Run this in the build directory.");
    }
    while (sendfile(copy, original, NULL, COLL_GPU_MIB) > 0) {
    }
    close(original);
    snprintf(path, sizeof path, "/proc/self/fd/%d", copy);

    void *handle = dlopen(path, RTLD_NOW);
    if (handle == NULL || (rank->module = dlsym(handle, "rank_module")) == NULL) {
        give_up(dlerror());
    }
    if (!dl_iterate_phdr(find_variables, rank) || (rank->as_loaded = malloc(rank->bytes)) == NULL) {
        give_up("a rank's variables cannot be saved");
    }
#ifdef __SANITIZE_ADDRESS__
    ASAN_UNPOISON_MEMORY_REGION(rank->variables, rank->bytes);
#endif
    memcpy(rank->as_loaded, rank->variables, rank->bytes);
}

void world_load(const char *module)
{
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (shared == MAP_FAILED) {
        give_up("there is no address space for the shared memory");
    }
    madvise(shared, sizeof *shared, MADV_NOHUGEPAGE);
    for (int id = 0; id < MOST_RANKS; id++) {
        load_rank(&processes[id], module);
    }
}

bool world_step(int actor)
{
    if (actor < MOST_RANKS) {
        return processes[actor].module->step();
    }
    gpu_step(&shared->gpu[actor - MOST_RANKS]);
    return true;
}

void world_begin(const scenario_t *next)
{
    scenario = next;
    madvise(shared, sizeof *shared, MADV_DONTNEED);
    for (int id = 0; id < scenario->ranks; id++) {
        memcpy(processes[id].variables, processes[id].as_loaded, processes[id].bytes);
        processes[id].module->begin(id);
    }
    shared->in_prelude = true;
    for (long steps = 0, busy = true; busy && shared->in_prelude; steps++) {
        if (steps == 10000000) {
            give_up("the prelude does not end");
        }
        busy = false;
        for (int id = 0; id < scenario->ranks; id++) {
            busy |= world_step(id);
            world_step(MOST_RANKS + id);
        }
    }
    shared->in_prelude = false;
}

static void check_results(const call_t *call, int index)
{
    int lowest = call->action == SPREAD ? HUB : 0;
    const result_t *first = &shared->result[lowest][index];

    for (int id = lowest; id < scenario->ranks; id++) {
        const result_t *result = &shared->result[id][index];
        bool staged = result->path == COLL_GPU_PATH_STAGED && (call->may_stage & RANK(id));

        /* An abort comes at any moment, and a pairwise call has a path for each receiver. */
        require(call->may_fail || scenario->pairwise || memcmp(result, first, sizeof *first) == 0,
                "decisions differ");
        require(result->error != MPI_SUCCESS
                    ? call->fails || call->may_fail
                    : !call->fails && (result->path == call->path || staged),
                "the decision is wrong");
    }
}

void world_end(void)
{
    for (int index = 0; scenario->calls[index].action != END; index++) {
        check_results(&scenario->calls[index], index);
    }
}
