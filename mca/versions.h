/*
 * All that differs between Open MPI 4.1, 5.0 and 6.0. No other file of the component tests a
 * version.
 */
#ifndef MCA_COLL_GPU_VERSIONS_H
#define MCA_COLL_GPU_VERSIONS_H

#include <ompi_config.h>

#include <ompi/communicator/communicator.h>
#include <ompi/mca/coll/coll.h>

#if OMPI_MAJOR_VERSION >= 6
#define MCA_COLL_GPU_API_VERSION MCA_COLL_BASE_VERSION_3_0_0
#elif OMPI_MAJOR_VERSION == 5
#define MCA_COLL_GPU_API_VERSION MCA_COLL_BASE_VERSION_2_4_0
#else
#define MCA_COLL_GPU_API_VERSION MCA_COLL_BASE_VERSION_2_0_0
#endif

/* Before 5.0 the error of a request of the collective type goes to MPI_COMM_WORLD's handler. */
#if OMPI_MAJOR_VERSION >= 5
#define MCA_COLL_GPU_FAILED_REQUEST OMPI_REQUEST_COLL
#else
#define MCA_COLL_GPU_FAILED_REQUEST OMPI_REQUEST_PML
#endif

/* opal_using_threads is true at lower levels too in 4.1, but alone knows of sessions in 5.0. */
#if OMPI_MAJOR_VERSION >= 5
#define MCA_COLL_GPU_THREAD_MULTIPLE opal_using_threads()
#else
#include <ompi/runtime/mpiruntime.h>
#define MCA_COLL_GPU_THREAD_MULTIPLE ompi_mpi_thread_multiple
#endif

/*
 * 5.0.10 added a member to mca_coll_base_module_t, behind the function slots. With this much room
 * after it, and nothing but the slots touched, one binary serves the whole series.
 */
#define MCA_COLL_GPU_MODULE_SLACK 64

/*
 * Counts and displacements, as the coll framework passes them. CALL_ puts an array in a
 * call's buffer, and ARGS_ takes it out again; each ends with a comma. `aints` are the
 * displacements of MPI_Neighbor_alltoallw.
 */
#if OMPI_MAJOR_VERSION >= 6

typedef size_t mca_coll_gpu_count_t;
typedef ompi_count_array_t mca_coll_gpu_counts_t;
typedef ompi_disp_array_t mca_coll_gpu_displs_t;
typedef ompi_disp_array_t mca_coll_gpu_aints_t;

#define CALL_COUNTS(a)                                                                             \
    .counts = ompi_count_array_ptr(a), .wide_counts = ompi_count_array_is_64bit(a),
#define CALL_DISPLS(a) .displs = ompi_disp_array_ptr(a), .wide_displs = ompi_disp_array_is_64bit(a),
#define ARGS_COUNTS(b)                                                                             \
    (b)->wide_counts ? ompi_count_array_create_c((b)->counts)                                      \
                     : ompi_count_array_create((b)->counts),
#define ARGS_DISPLS(b)                                                                             \
    (b)->wide_displs ? ompi_disp_array_create_c((b)->displs) : ompi_disp_array_create((b)->displs),

#else

typedef int mca_coll_gpu_count_t;
typedef const int *mca_coll_gpu_counts_t;
typedef const int *mca_coll_gpu_displs_t;
typedef const MPI_Aint *mca_coll_gpu_aints_t;

#define CALL_COUNTS(a) .counts = (a),
#define CALL_DISPLS(a) .displs = (a), .wide_displs = sizeof *(a) > sizeof(int),
#define ARGS_COUNTS(b) (b)->counts,
#define ARGS_DISPLS(b) (b)->displs,

#endif

/*
 * Whether ompi_op_ddt_map has classes of IEEE half precision. From 5.0 on Open MPI has a "short
 * float", which is _Float16 unless it was configured otherwise. Fortran's REAL*2 is the same type.
 */
#if OMPI_MAJOR_VERSION >= 5 && defined(HAVE__FLOAT16)
#define MCA_COLL_GPU_HAS_HALF 1
#else
#define MCA_COLL_GPU_HAS_HALF 0
#endif

/*
 * Some bytes in the modex; the caller frees what it gets. With `at_once` only this node's server is
 * asked. Otherwise PMIx goes to the process's node if need be, and waits for a key that was never
 * put: 2 s in 4.1, and from 5.0 on for as long as it is let. The weak names are those that another
 * series lacks: it must still load the component, to be told.
 */
#if OMPI_MAJOR_VERSION >= 5

#include <opal/mca/pmix/pmix-internal.h>

#pragma weak PMIx_Put
#pragma weak PMIx_Get
#pragma weak opal_pmix_convert_jobid

static inline void mca_coll_gpu_modex_send(char *key, void *data, size_t bytes)
{
    pmix_value_t item = {.type = PMIX_BYTE_OBJECT, .data.bo = {data, bytes}};

    PMIx_Put(PMIX_GLOBAL, key, &item);
}

static inline void *mca_coll_gpu_modex_recv(const char *key, opal_process_name_t name, size_t bytes,
                                            bool at_once)
{
    pmix_info_t seconds = {.key = PMIX_TIMEOUT, .value = {.type = PMIX_INT, .data.integer = 10}};
    pmix_info_t immediate = {.key = PMIX_IMMEDIATE,
                             .value = {.type = PMIX_BOOL, .data.flag = true}};
    pmix_value_t *found = NULL;
    pmix_proc_t process;

    OPAL_PMIX_CONVERT_NAME(&process, &name);
    if (PMIx_Get(&process, key, at_once ? &immediate : &seconds, 1, &found) != PMIX_SUCCESS) {
        return NULL;
    }
    void *data = found->data.bo.bytes;
    if (found->data.bo.size != bytes) {
        free(data);
        data = NULL;
    }
    free(found);
    return data;
}

#else

#include <opal/mca/pmix/pmix.h>

#pragma weak opal_pmix
#pragma weak opal_value_t_class

static inline void mca_coll_gpu_modex_send(char *key, void *data, size_t bytes)
{
    int error;

    OPAL_MODEX_SEND_STRING(error, OPAL_PMIX_GLOBAL, key, data, bytes);
}

static inline void *mca_coll_gpu_modex_recv(const char *key, opal_process_name_t name, size_t bytes,
                                            bool at_once)
{
    opal_value_t *immediate = OBJ_NEW(opal_value_t);
    opal_value_t *found = NULL;
    opal_list_t directives;
    void *data = NULL;

    immediate->key = strdup(OPAL_PMIX_IMMEDIATE);
    immediate->type = OPAL_BOOL;
    immediate->data.flag = true;
    OBJ_CONSTRUCT(&directives, opal_list_t);
    opal_list_append(&directives, &immediate->super);
    int error = opal_pmix.get(&name, key, at_once ? &directives : NULL, &found);
    OPAL_LIST_DESTRUCT(&directives);
    if (error != OPAL_SUCCESS || found == NULL) {
        return NULL;
    }
    if ((size_t)found->data.bo.size == bytes) {
        data = found->data.bo.bytes;
        found->data.bo.bytes = NULL;
    }
    OBJ_RELEASE(found);
    return data;
}

#endif

/*
 * How libnbc matches the repeated edges of a grid, given the last number of the release. MPI asks
 * for by direction, which came with 6.0, and may come to a 5.0 after the last one that we know.
 */
#if OMPI_MAJOR_VERSION >= 6
#define MCA_COLL_GPU_LIBNBC_MATCHING(release) COLL_GPU_BY_DIRECTION
#else
#define MCA_COLL_GPU_LIBNBC_MATCHING(release)                                                      \
    ((release) <= 11 ? COLL_GPU_IN_ORDER : COLL_GPU_UNKNOWN_MATCHING)
#endif

static inline bool mca_coll_gpu_info_get(opal_info_t *info, const char *key,
                                         char value[MPI_MAX_INFO_VAL + 1])
{
    int found = 0;

#if OMPI_MAJOR_VERSION >= 5
    opal_cstring_t *text = NULL;

    opal_info_get(info, key, &text, &found);
    if (found) {
        snprintf(value, MPI_MAX_INFO_VAL + 1, "%s", text->string);
        OBJ_RELEASE(text);
    }
#else
    opal_info_get(info, key, MPI_MAX_INFO_VAL, value, &found);
#endif
    return found;
}

/* The flag of a convertor whose buffer is in device memory. */
#if OMPI_MAJOR_VERSION >= 5
#define MCA_COLL_GPU_CONVERTOR_ON_DEVICE CONVERTOR_ACCELERATOR
#else
#define MCA_COLL_GPU_CONVERTOR_ON_DEVICE CONVERTOR_CUDA
#endif

/* Fault tolerance, from 5.0 on. A request is only marked as failed when somebody asks. */
#if OMPI_MAJOR_VERSION >= 5 && OPAL_ENABLE_FT_MPI

/* An Open MPI that lacks them must still load the component, to be told. */
#pragma weak ompi_ftmpi_enabled
#pragma weak ompi_request_is_failed_fn

#define MCA_COLL_GPU_INTERRUPTION(comm)                                                            \
    (ompi_comm_is_revoked(comm)     ? MPI_ERR_REVOKED                                              \
     : ompi_comm_coll_revoked(comm) ? MPI_ERR_PROC_FAILED                                          \
                                    : MPI_SUCCESS)
#define MCA_COLL_GPU_HAS_FAILED(request) ompi_request_is_failed(request)
#define MCA_COLL_GPU_PEER_DIED MPI_ERR_PROC_FAILED

#else

#define MCA_COLL_GPU_INTERRUPTION(comm) ((void)(comm), MPI_SUCCESS)
#define MCA_COLL_GPU_HAS_FAILED(request) false
#define MCA_COLL_GPU_PEER_DIED MPI_ERR_OTHER

#endif

/*
 * Putting a function in a communicator's slot, in `enable`, and taking it out again. Before 6.0 the
 * framework does both, from the module's own table, and a slot holds a reference to its module:
 * whoever rewrites the slot moves that reference.
 */
#if OMPI_MAJOR_VERSION >= 6

#define MCA_COLL_GPU_INSTALL(base, comm, slot, function)                                           \
    ((comm)->c_coll->coll_##slot = (function), (comm)->c_coll->coll_##slot##_module = (base))
#define MCA_COLL_GPU_ON_DISABLE(base, function) ((base)->coll_module_disable = (function))
#define MCA_COLL_GPU_SLOTS_HOLD_MODULES false

#else

#define MCA_COLL_GPU_INSTALL(base, comm, slot, function) ((base)->coll_##slot = (function))
#define MCA_COLL_GPU_ON_DISABLE(base, function) ((void)(function))
#define MCA_COLL_GPU_SLOTS_HOLD_MODULES true

#endif

#endif
