/* Included first, this builds the component for communicators that lack a member. */
#include <ompi_config.h>

#undef OMPI_WANT_PERUSE
