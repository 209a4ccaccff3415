#include "site.h"

#include "buffer.h"
#include "check.h"

#include <ctype.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct place {
    char node[MPI_MAX_PROCESSOR_NAME];
    CUuuid gpu;
    int under_mps;
} place_t;

static place_t *places; /* by world rank */

/* The caller frees it. */
static char *read_parameter(const char *name, const char *suffix)
{
    char full_name[80];
    int index;
    int length;
    MPI_T_cvar_handle handle;
    snprintf(full_name, sizeof full_name, "coll_gpu_%s%s", name, suffix);
    CHECK_MPI(MPI_T_cvar_get_index(full_name, &index));
    CHECK_MPI(MPI_T_cvar_handle_alloc(index, NULL, &handle, &length));

    char *value = checked_calloc(length + 1, 1);
    CHECK_MPI(MPI_T_cvar_read(handle, value));
    CHECK_MPI(MPI_T_cvar_handle_free(&handle));
    return value;
}

static bool parameter_has(const char *name, const char *suffix, const char *text)
{
    char *value = read_parameter(name, suffix);
    const bool found = strstr(value, text) != NULL;
    free(value);
    return found;
}

/* Puts this rank's entry of a list such as 0:0,0:1,1 in place of the truth. */
static void pretend(const char *list, place_t *place)
{
    const char *entry = list;
    for (int rank = 0; rank < world_rank(); rank++) {
        entry = strchr(entry, ',') ? strchr(entry, ',') + 1 : list;
    }
    char *end;
    snprintf(place->node, sizeof place->node, "%ld", strtol(entry, &end, 10));
    if (*end == ':') {
        place->gpu = (CUuuid){{(char)strtol(end + 1, NULL, 10)}};
    }
}

void site_open(void)
{
    place_t own = {0};
    CUdevice device;
    int length;
    CHECK_MPI(MPI_Get_processor_name(own.node, &length));
    CHECK_CUDA(cuCtxGetDevice(&device));
    CHECK_CUDA(cuDeviceGetUuid_v2(&own.gpu, device));
    /* A driver before CUDA 12.3 cannot say, which counts as no MPS. */
    CUresult result = cuDeviceGetAttribute(&own.under_mps, CU_DEVICE_ATTRIBUTE_MPS_ENABLED, device);
    CHECK(result == CUDA_SUCCESS || result == CUDA_ERROR_INVALID_VALUE);

    char *list = read_parameter("topology", "");
    if (list[0] >= '0' && list[0] <= '9') {
        pretend(list, &own);
    }
    free(list);
    free(places);
    places = checked_calloc(world_size(), sizeof *places);
    CHECK_MPI(
        MPI_Allgather(&own, sizeof own, MPI_BYTE, places, sizeof own, MPI_BYTE, MPI_COMM_WORLD));
}

/* The simulator's are patient enough, unless the test has said otherwise. */
static bool kernels_may_pause(void)
{
    char name[64];
    CHECK_CUDA(cuDeviceGetName(name, sizeof name, 0));
    return strcmp(name, "Simulated GPU") != 0 || getenv("CUDA_SIM_PATIENCE_US") != NULL;
}

static bool shares_gpu(const place_t *own)
{
    int sharers = 0;
    for (const place_t *other = places; other < places + world_size(); other++) {
        sharers += strcmp(own->node, other->node) == 0 &&
                   memcmp(&own->gpu, &other->gpu, sizeof own->gpu) == 0;
    }
    return sharers > 1;
}

site_t site_of(int ranks, const int *world_ranks)
{
    site_t site = {.may_rest = kernels_may_pause(),
                   .reproducible = parameter_has("reproducible", "", "1")};
    int leaders[MAX_RANKS] = {0};
    for (int rank = 0; rank < ranks; rank++) {
        const place_t *own = &places[world_ranks[rank]];
        for (int other = ranks - 1; other >= 0; other--) {
            const place_t *theirs = &places[world_ranks[other]];
            if (strcmp(own->node, theirs->node) == 0) {
                site.node_of[rank] = other;
                site.members[rank]++;
                if (memcmp(&own->gpu, &theirs->gpu, sizeof own->gpu) == 0) {
                    site.gpu_of[rank] = other;
                }
            }
        }
        const bool first_on_gpu = site.gpu_of[rank] == rank;
        site.takes_turns[rank] = !own->under_mps;
        site.crowded[rank] = !own->under_mps && shares_gpu(own);
        site.is_leader[rank] = first_on_gpu || own->under_mps;
        site.nodes += site.node_of[rank] == rank;
        site.gpus += first_on_gpu;
        leaders[site.node_of[rank]] += site.is_leader[rank];
        if (leaders[site.node_of[rank]] > site.most_leaders) {
            site.most_leaders++;
        }
    }
    return site;
}

site_t site_of_world(void)
{
    int ranks[MAX_RANKS];
    for (int rank = 0; rank < MAX_RANKS; rank++) {
        ranks[rank] = rank;
    }
    CHECK(world_size() <= MAX_RANKS);
    site_open();
    return site_of(world_size(), ranks);
}

size_t site_small_max(const char *collective)
{
    char *text = read_parameter(collective, "_small_max");
    char *unit;
    size_t bytes = strtoull(text, &unit, 10);
    if (strcmp(text, "auto") == 0) {
        bytes = SITE_AUTOMATIC;
    } else {
        const int letter = tolower((unsigned char)*unit);
        CHECK(letter == '\0' || letter == 'k' || letter == 'm');
        bytes <<= letter == 'k' ? 10 : letter == 'm' ? 20 : 0;
    }
    free(text);
    return bytes;
}

protocol_t site_protocol(const char *collective)
{
    if (parameter_has("protocol", "", "direct")) {
        return PROTOCOL_DIRECT;
    }
    if (!parameter_has(collective, "_algorithm", "auto")) {
        return PROTOCOL_UNKNOWN;
    }
    if (parameter_has("protocol", "", "concurrent")) {
        return PROTOCOL_CONCURRENT;
    }
    if (parameter_has("copy_strategy", "", ",") || parameter_has("grid_mapping", "", ",")) {
        return PROTOCOL_UNKNOWN;
    }
    return parameter_has("copy_strategy", "", "direct") &&
                   parameter_has("grid_mapping", "", "strip_mine")
               ? PROTOCOL_AUTO
               : PROTOCOL_DIRECT;
}
