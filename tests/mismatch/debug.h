/* Included first, this builds the component as for a debug build of Open MPI, or the reverse. */
#include <ompi_config.h>

#if OPAL_ENABLE_DEBUG
#undef OPAL_ENABLE_DEBUG
#define OPAL_ENABLE_DEBUG 0
#else
#undef OPAL_ENABLE_DEBUG
#define OPAL_ENABLE_DEBUG 1
#endif
