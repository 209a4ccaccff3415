/*
 * Asks UCX whether it handles CUDA memory, if it is Open MPI's transport. The answer follows the
 * user's UCX_TLS and UCX_MODULES, as the transport's own context does.
 */
#include "mca/coll_gpu.h"

#include <ompi/mca/pml/base/base.h>

#if __has_include(<ucp/api/ucp.h>)

#include "mca/optional.h"

#include <ucp/api/ucp.h>

static bool ask(void *library)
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
    FIND(library, ucp_cleanup)(context);
    return (attributes.memory_types & UCS_BIT(UCS_MEMORY_TYPE_CUDA)) != 0;
}

bool mca_coll_gpu_ucx_takes_device_memory(void)
{
    static bool asked, answer; /* under the engine's lock */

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

bool mca_coll_gpu_ucx_takes_device_memory(void)
{
    return false;
}

#endif
