/*
 * Asks UCX whether it handles our device memory, if it is Open MPI's transport. The answer follows
 * the user's UCX_TLS and UCX_MODULES, as the transport's own context does.
 */
#include "mca/coll_gpu.h"

#include <ompi/mca/pml/base/base.h>

static bool only_tcp; /* joins the nodes; set with the first answer */

#if __has_include(<ucp/api/ucp.h>)

#include <ucm/api/ucm.h>
#include <ucp/api/ucp.h>

/* How ucm_global_opts begins from UCX 1.19 on. Older headers put the modes elsewhere. */
typedef struct hook_options {
    int others[5];
    uint64_t cuda_hook_modes;
} hook_options_t;

/* UCX names its transports only in print. */
static bool has_only_tcp(void *library, ucp_context_h context)
{
    static const char *const cards[] = {"_verbs/", "_mlx5/", " srd/", " ugni_"};
    char *text = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&text, &length);

    if (stream != NULL) {
        FIND(library, ucp_context_print_info)(context, stream);
        fclose(stream);
    }
    bool only = text != NULL && strstr(text, " tcp/") != NULL;
    for (size_t i = 0; only && i < COLL_GPU_LENGTH(cards); i++) {
        only = strstr(text, cards[i]) == NULL;
    }
    free(text);
    return only;
}

static bool has_cuda(void *library)
{
    ucp_params_t params = {.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_TAG};
    ucp_context_attr_t attributes = {.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES};
    ucp_config_t *config = NULL;
    ucp_context_h context = NULL;

    /* The prefix is the transport's own. */
    if (FIND(library, ucp_config_read)("MPI", NULL, &config) != UCS_OK) {
        return false;
    }
    ucs_status_t status =
        FIND(library, ucp_init_version)(UCP_API_MAJOR, 0, &params, config, &context);
    FIND(library, ucp_config_release)(config);
    if (status != UCS_OK) {
        return false;
    }
    FIND(library, ucp_context_query)(context, &attributes);
    only_tcp = has_only_tcp(library, context);
    FIND(library, ucp_cleanup)(context);
    return (attributes.memory_types & UCS_BIT(UCS_MEMORY_TYPE_CUDA)) != 0;
}

static mca_coll_gpu_ucx_support_t ask(void *library)
{
    unsigned major = 0;
    unsigned minor = 0;

    if (!has_cuda(library)) {
        return MCA_COLL_GPU_UCX_NO_CUDA;
    }
    FIND(library, ucp_get_version)(&major, &minor, &(unsigned){0});
    if (major == 1 && minor < 19) {
        return MCA_COLL_GPU_UCX_NEEDS_CONTEXT;
    }
    /* Only hooks of the kind that patches the driver itself see every allocation. */
    const hook_options_t *options = dlsym(library, "ucm_global_opts");
    return options != NULL && (options->cuda_hook_modes & UCS_BIT(UCM_MMAP_HOOK_BISTRO)) != 0
               ? MCA_COLL_GPU_UCX_TAKES_DEVICE_MEMORY
               : MCA_COLL_GPU_UCX_MISSES_ALLOCATIONS;
}

mca_coll_gpu_ucx_support_t mca_coll_gpu_ucx_support(void)
{
    static mca_coll_gpu_ucx_support_t answer = MCA_COLL_GPU_UCX_NO_CUDA;
    static bool asked;

    if (!asked &&
        strcmp(mca_pml_base_selected_component.pmlm_version.mca_component_name, "ucx") == 0) {
        void *library = dlopen("libucp.so.0", RTLD_LAZY | RTLD_NOLOAD);

        if (library != NULL) {
            answer = ask(library);
            dlclose(library);
        }
    }
    asked = true;
    return answer;
}

#else

mca_coll_gpu_ucx_support_t mca_coll_gpu_ucx_support(void)
{
    return MCA_COLL_GPU_UCX_NO_CUDA;
}

#endif

bool mca_coll_gpu_ucx_takes_device_memory(void)
{
    return mca_coll_gpu_ucx_support() == MCA_COLL_GPU_UCX_TAKES_DEVICE_MEMORY;
}

/* Over TCP pinned memory is twice as quick. Pretended nodes have more between them. */
bool mca_coll_gpu_ucx_wants_device_fragments(void)
{
    return mca_coll_gpu_ucx_takes_device_memory() && (!only_tcp || mca_coll_gpu_has_topology);
}
