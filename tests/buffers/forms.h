/* A collective in any of its forms, for calls that no scenario describes. */
#ifndef TESTS_FORMS_H
#define TESTS_FORMS_H

#include "tests/mpi/check.h"
#include "tests/mpi/scenario.h"

#if OMPI_MAJOR_VERSION >= 5
#define INIT(Name) MPI_##Name##_init
#else
#include <mpi-ext.h>
#define INIT(Name) MPIX_##Name##_init
#endif

static inline void complete(form_t form, MPI_Request *request)
{
    if (form == PERSISTENT) {
        CHECK_MPI(MPI_Start(request));
    }
    CHECK_MPI(MPI_Wait(request, MPI_STATUS_IGNORE));
    if (form == PERSISTENT) {
        CHECK_MPI(MPI_Request_free(request));
    }
}

/* Runs MPI_Name, MPI_Iname or MPI_Name_init to its end. */
#define RUN_IN_FORM(form, Name, name, ...)                                                         \
    do {                                                                                           \
        MPI_Request request = MPI_REQUEST_NULL;                                                    \
        check_mpi((form) == BLOCKING      ? MPI_##Name(__VA_ARGS__)                                \
                  : (form) == NONBLOCKING ? MPI_I##name(__VA_ARGS__, &request)                     \
                                          : INIT(Name)(__VA_ARGS__, MPI_INFO_NULL, &request),      \
                  __FILE__, __LINE__, #name);                                                      \
        complete(form, &request);                                                                  \
    } while (0)

#endif
