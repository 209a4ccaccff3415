/*
 * Whether the Open MPI that has loaded the component is like the one whose headers built it. Until
 * that is known no object of Open MPI's may be looked into, for a debug build moves every member.
 * Classes are safe: their layout is the same in all builds.
 */
#include "mca/coll_gpu.h"

#include <ompi/mca/coll/base/coll_base_util.h>
#include <opal/datatype/opal_convertor.h>

/* clang-format off */
#define STRUCTURE(type, room) {&type##_class, sizeof(type), room}
/* clang-format on */

/* Those that the component, or an inline function that it calls, looks into or makes. */
static const struct {
    const opal_class_t *class;
    size_t size;
    size_t slack;
} structures[] = {
    STRUCTURE(ompi_communicator_t, 0), STRUCTURE(ompi_group_t, 0),
    STRUCTURE(ompi_datatype_t, 0),     STRUCTURE(ompi_op_t, 0),
    STRUCTURE(ompi_request_t, 0),      STRUCTURE(ompi_coll_base_nbc_request_t, 0),
    STRUCTURE(opal_convertor_t, 0),    STRUCTURE(mca_coll_base_module_t, MCA_COLL_GPU_MODULE_SLACK),
};

long mca_coll_gpu_release;

static bool find_difference(const char *library, char *difference, size_t size)
{
    char series[32];
    int length =
        snprintf(series, sizeof series, "Open MPI v%d.%d.", OMPI_MAJOR_VERSION, OMPI_MINOR_VERSION);

    if (strncmp(library, series, (size_t)length) != 0) {
        snprintf(difference, size, "it is of another series");
        return true;
    }
    mca_coll_gpu_release = strtol(library + length, NULL, 10);
    if (opal_object_t_class.cls_sizeof != sizeof(opal_object_t)) {
        snprintf(difference, size, "it is %sa debug build", OPAL_ENABLE_DEBUG ? "not " : "");
        return true;
    }
    for (size_t i = 0; i < COLL_GPU_LENGTH(structures); i++) {
        size_t ours = structures[i].size;
        size_t theirs = structures[i].class->cls_sizeof;

        if (coll_gpu_max(ours, theirs) - coll_gpu_min(ours, theirs) > structures[i].slack) {
            snprintf(difference, size, "its %s has %zu bytes, not %zu",
                     structures[i].class->cls_name, theirs, ours);
            return true;
        }
    }
    return false;
}

bool mca_coll_gpu_check_abi(void)
{
    static bool warned;
    char library[MPI_MAX_LIBRARY_VERSION_STRING];
    char difference[128];
    int length = 0;

    PMPI_Get_library_version(library, &length);
    if (!find_difference(library, difference, sizeof difference)) {
        return true;
    }
    /* One process speaks for the job, once. Open MPI's record of its rank is an object too. */
    const char *rank = getenv("PMIX_RANK");
    if (!warned && (rank == NULL || strcmp(rank, "0") == 0)) {
        warned = true;
        fprintf(stderr,
                "coll/gpu: built for Open MPI v%d.%d.%d, but loaded by %.*s, which differs: %s. "
                "The job runs on the stock components, which may not take device buffers. "
                "Build coll/gpu again, with --with-ompi naming this installation.\n",
                OMPI_MAJOR_VERSION, OMPI_MINOR_VERSION, OMPI_RELEASE_VERSION,
                (int)strcspn(library, ","), library, difference);
    }
    return false;
}
