#include "component.h"

#include "notes.h"
#include "preflight.h"
#include "ranks.h"

#include <stdio.h>
#include <string.h>

static bool gets_the_calls(const mca_coll_gpu_inquiry_t *inquiry)
{
    int priority = *inquiry->priority;
    char rivals[256];

    if (priority < 0) {
        info_note(INFO_PRIORITY, "%d: turned off", priority);
        info_note(INFO_PROBLEM, "A negative coll_gpu_priority turns the component off. Unset it.");
        return false;
    }
    inquiry->list_rivals(rivals, sizeof rivals);
    info_note(INFO_PRIORITY, "%d: outranked by %s", priority, *rivals ? rivals : "no component");
    if (*rivals) {
        info_note(INFO_PROBLEM,
                  "Device buffers would go to %s. Raise coll_gpu_priority, or give \"--mca coll "
                  "gpu --mca coll_gpu_exclude %s\".",
                  rivals, rivals);
    }
    return !*rivals;
}

static void describe_bins(const coll_gpu_collective_t *collective,
                          const coll_gpu_settings_t *settings, char *text, size_t size)
{
    *text = '\0';
    if (collective->algorithms) {
        const uint8_t *row = settings->algorithm[collective->id];
        uint64_t small_max = settings->small_max[collective->id];

        snprintf(text, size, "%s up to %s, then %s",
                 collective->algorithms[row[COLL_GPU_SMALL]].name,
                 small_max != COLL_GPU_AUTOMATIC ? info_size(small_max).text : "auto",
                 collective->algorithms[row[COLL_GPU_LARGE]].name);
    }
}

/* Collectives with the same bins share a line. */
static void note_bins(const info_component_t *component)
{
    char bins[COLL_GPU_COLLECTIVE_COUNT][128];

    for (int id = 0; id < COLL_GPU_COLLECTIVE_COUNT; id++) {
        describe_bins(component->inquiry->collectives[id], &component->settings, bins[id],
                      sizeof bins[id]);
    }
    for (int first = 0; first < COLL_GPU_COLLECTIVE_COUNT; first++) {
        char names[COLL_GPU_COLLECTIVE_COUNT * 24] = "";
        size_t length = 0;

        if (!*bins[first]) {
            continue;
        }
        for (int id = first + 1; id < COLL_GPU_COLLECTIVE_COUNT; id++) {
            if (strcmp(bins[id], bins[first]) == 0) {
                length += (size_t)snprintf(names + length, sizeof names - length, " %s",
                                           coll_gpu_collective_name(id));
                *bins[id] = '\0';
            }
        }
        info_note(INFO_BINS, "%s: %s%s", bins[first], coll_gpu_collective_name(first), names);
    }
}

/* What keeps fragments out of device memory. */
static const struct {
    const char *transport, *remedy;
} limits[] = {
    [MCA_COLL_GPU_UCX_NO_CUDA] = {"without CUDA support",
                                  "give \"--mca pml ucx\", with a UCX that has CUDA support"},
    [MCA_COLL_GPU_UCX_NEEDS_CONTEXT] =
        {"with CUDA support that needs a context on every thread",
         "use UCX 1.19 or later; or set coll_gpu_network_memory=device, if every thread that calls "
         "MPI has the GPU's context current and UCX_MEM_CUDA_HOOK_MODE is bistro"},
    [MCA_COLL_GPU_UCX_MISSES_ALLOCATIONS] = {"with CUDA hooks that miss the component's memory",
                                             "set UCX_MEM_CUDA_HOOK_MODE=bistro"},
};

/* Returns false if the component would give the transport memory that it may not take. */
static bool check_transport(const info_component_t *component)
{
    const char *pml = component->inquiry->pml();
    mca_coll_gpu_ucx_support_t support = component->inquiry->ucx_support();
    bool limited = support != MCA_COLL_GPU_UCX_TAKES_DEVICE_MEMORY;

    if (strcmp(pml, "ucx") == 0) {
        info_note(INFO_UCX, "in use, %s",
                  limited ? limits[support].transport : "with CUDA support");
    } else {
        info_note(INFO_UCX, "not in use: the pml is %s", pml);
    }
    if (!limited || !component->across_nodes) {
        return true;
    }
    if (component->settings.network_memory != COLL_GPU_NETWORK_DEVICE) {
        info_note(INFO_ADVICE,
                  "Data crosses the network from pinned host memory. To send it from the GPU, %s.",
                  limits[support].remedy);
    } else if (support != MCA_COLL_GPU_UCX_NEEDS_CONTEXT) {
        info_note(INFO_PROBLEM,
                  "coll_gpu_network_memory=device crashes a transport %s, such as this one. Unset "
                  "it, or %s.",
                  limits[support].transport, limits[support].remedy);
        return false;
    }
    return true;
}

static void note_point_to_point(const mca_coll_gpu_inquiry_t *inquiry)
{
    char warning[256];
    bool warns = inquiry->point_to_point_warning(warning, sizeof warning);

    info_note(INFO_POINT_TO_POINT, "%s", warns ? warning : "Open MPI's CUDA support is on");
}

static void compare_priority(const info_component_t *component)
{
    int first = *component->inquiry->priority;

    info_spread(&first, sizeof first);
    if (first != *component->inquiry->priority) {
        info_note(INFO_PROBLEM,
                  "coll_gpu_priority differs from rank 0's, so in a communicator with both all "
                  "calls on device buffers are staged. Give all ranks the same value.");
    }
}

static bool has_settings_of_rank_0(const info_component_t *component)
{
    coll_gpu_settings_t first = component->settings;

    info_spread(&first, sizeof first);
    const char *name = component->inquiry->settings_differ(&component->settings, &first);
    if (name) {
        info_note(INFO_PROBLEM, "coll_gpu_%s differs from rank 0's. Give all ranks the same value.",
                  name);
    }
    return !name;
}

bool info_check_component(const char *selection, bool several_nodes, info_component_t *component)
{
    *component = (info_component_t){.inquiry = selection ? info_loaded_component() : NULL};
    if (selection && !component->inquiry) {
        info_note(INFO_PRIORITY, "none: left out");
        info_note(INFO_PROBLEM,
                  "Open MPI's coll parameter is \"%.500s\", which leaves the component out. Give "
                  "\"--mca coll gpu\", or set OMPI_MCA_coll=gpu.",
                  selection);
    }

    bool active = component->inquiry && gets_the_calls(component->inquiry);
    bool safe = false;
    if (component->inquiry) {
        component->inquiry->current_settings(&component->settings);
        component->across_nodes = several_nodes || component->settings.topology != 0;
        safe = check_transport(component);
        note_point_to_point(component->inquiry);
        note_bins(component);
    }

    int active_ranks = info_count(active);
    if (active_ranks > 0 && active_ranks < info_ranks) {
        info_note(INFO_PROBLEM,
                  "The component serves %d of %d ranks. The others must give host buffers, and in "
                  "a communicator with one of them all calls on device buffers are staged. Give "
                  "all ranks the same installation and environment.",
                  active_ranks, info_ranks);
    }
    if (!active || active_ranks < info_ranks) {
        return false;
    }
    compare_priority(component);
    safe &= has_settings_of_rank_0(component);
    return info_count(safe) == info_ranks;
}
