/*
 * The table for coll-gpu-info.
 */
#include "mca/coll_gpu.h"

#include "mca/collectives.h"

/*
 * Open MPI's list of a communicator's components lies behind the slots, where a series differs. But
 * a module's class is called mca_coll_NAME_module_t, or the like.
 */
static void add_rival(const mca_coll_base_module_t *module, char *list, size_t size)
{
    if (module == NULL) {
        return;
    }
    const char *class = module->super.obj_class->cls_name;
    const char *start = strstr(class, "coll_");
    size_t length = strlen(list);
    char name[64];

    if (start == NULL || sscanf(start, "coll_%63[^_]", name) != 1) {
        snprintf(name, sizeof name, "%s", class);
    }
    if (strcmp(name, "gpu") != 0 && strstr(list, name) == NULL) {
        snprintf(list + length, size - length, "%s%s", length > 0 ? "," : "", name);
    }
}

static void list_rivals(char *list, size_t size)
{
    *list = '\0';
#define SLOT(slot)                                                                                 \
    add_rival(MPI_COMM_WORLD->c_coll->coll_##slot##_module, list, size);                           \
    add_rival(MPI_COMM_SELF->c_coll->coll_##slot##_module, list, size);
    FOR_EACH_SLOT
#undef SLOT
}

const mca_coll_gpu_inquiry_t mca_coll_gpu_inquiry = {
    .version = {COLL_GPU_MAJOR, COLL_GPU_MINOR, COLL_GPU_RELEASE},
    .built_for = {OMPI_MAJOR_VERSION, OMPI_MINOR_VERSION, OMPI_RELEASE_VERSION},
#define X(name, family) &coll_gpu_##name,
    .collectives = {COLL_GPU_COLLECTIVES(X, X)},
#undef X
    .check_abi = mca_coll_gpu_check_abi,
    .read_parameters = mca_coll_gpu_read_parameters,
    .priority = &mca_coll_gpu_priority,
    .current_settings = mca_coll_gpu_current_settings,
    .settings_differ = mca_coll_gpu_settings_differ,
    .list_rivals = list_rivals,
    .pml = mca_coll_gpu_pml,
    .ucx_support = mca_coll_gpu_ucx_support,
    .point_to_point_warning = mca_coll_gpu_point_to_point_warning,
};
