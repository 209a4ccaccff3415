/*
 * Preloaded, this tells the component that UCX has CUDA support. UCX's version and configuration
 * stay its own. So does its lack of support: a fragment in device memory crashes it.
 */
#define REAL_LIBRARY "libucp.so.0"
#include "preload.h"

#if __has_include(<ucp/api/ucp.h>)

#include <ucp/api/ucp.h>

ucs_status_t ucp_context_query(ucp_context_h context_p, ucp_context_attr_t *attr)
{
    void *library = REAL(dlopen)(REAL_LIBRARY, RTLD_LAZY | RTLD_NOLOAD);
    __typeof__(ucp_context_query) *query = dlsym(library, "ucp_context_query");
    ucs_status_t status = query(context_p, attr);

    if (FROM_PRODUCT) {
        attr->memory_types |= UCS_BIT(UCS_MEMORY_TYPE_CUDA);
    }
    dlclose(library);
    return status;
}

#endif
