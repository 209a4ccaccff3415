/*
 * Whether Open MPI is CUDA-aware enough to be given a device buffer as it is. Three parts of it
 * touch the data: the collective's module, the datatype engine and the transport.
 */
#include "mca/coll_gpu.h"

#include <string.h>

#include <ompi/mca/pml/base/base.h>
#include <opal/datatype/opal_convertor.h>
#include <opal/runtime/opal_params.h>

#include "mca/collectives.h"

static const mca_coll_base_module_t *stock_module(const mca_coll_base_comm_coll_t *stock,
                                                  const coll_gpu_call_t *call)
{
    switch (call->collective->id) {
#define X(name, family)                                                                            \
    case COLL_GPU_ID_##name:                                                                       \
        return call->form == COLL_GPU_BLOCKING      ? stock->coll_##name##_module                  \
               : call->form == COLL_GPU_NONBLOCKING ? stock->coll_i##name##_module                 \
                                                    : stock->coll_##name##_init_module;
        COLL_GPU_COLLECTIVES(X, SKIP)
#undef X
    default:
        return stock->coll_reduce_local_module;
    }
}

/* Others use memcpy, or like UCC need the same kind of memory on all ranks. */
static bool leaves_data_to_transport(const mca_coll_base_module_t *module)
{
    static const char *const names[] = {"_tuned_", "_basic_",       "_libnbc_", "_inter_",
                                        "_han_",   "_accelerator_", "_self_"};
    /* Under the engine's lock. A call asks many times, and a short one would feel the search. */
    static const opal_class_t *found[COLL_GPU_LENGTH(names)];
    const opal_class_t *class = module->super.obj_class;

    for (size_t i = 0; i < COLL_GPU_LENGTH(names); i++) {
        if (found[i] == class) {
            return true;
        }
    }
    for (size_t i = 0; i < COLL_GPU_LENGTH(names); i++) {
        if (strstr(class->cls_name, names[i]) != NULL) {
            found[i] = class;
            return true;
        }
    }
    return false;
}

/* Not if CUDA support was left out or turned off, or is too old for this kind of memory. */
static bool convertor_sees_device(const void *address)
{
    opal_convertor_t convertor;

    OBJ_CONSTRUCT(&convertor, opal_convertor_t);
    opal_convertor_copy_and_prepare_for_send(ompi_mpi_local_convertor, &MPI_BYTE->super, 1, address,
                                             0, &convertor);

    bool sees = (convertor.flags & MCA_COLL_GPU_CONVERTOR_ON_DEVICE) != 0;
    OBJ_DESTRUCT(&convertor);
    return sees;
}

const char *mca_coll_gpu_pml(void)
{
    return mca_pml_base_selected_component.pmlm_version.mca_component_name;
}

/* Within a node ob1 exports the buffer, and some releases end the job if that fails. */
static bool transport_takes(coll_gpu_allocator_t allocator)
{
    return strcmp(mca_coll_gpu_pml(), "ob1") == 0 ? allocator == COLL_GPU_FROM_DEVICE
                                                  : mca_coll_gpu_ucx_takes_device_memory();
}

/* A module may build its collective from these, which may be another's. */
static bool parts_leave_data_to_transport(const mca_coll_base_comm_coll_t *stock)
{
    return leaves_data_to_transport(stock->coll_bcast_module) &&
           leaves_data_to_transport(stock->coll_gather_module) &&
           leaves_data_to_transport(stock->coll_gatherv_module) &&
           leaves_data_to_transport(stock->coll_scatter_module) &&
           leaves_data_to_transport(stock->coll_scatterv_module);
}

bool mca_coll_gpu_stock_takes_device_memory(mca_coll_gpu_module_t *module,
                                            const coll_gpu_call_t *call, const void *address,
                                            coll_gpu_allocator_t allocator)
{
    /* Bits by allocator, under the engine's lock: the convertor takes microseconds to say. */
    static unsigned asked;
    static unsigned taken;
    const mca_coll_gpu_module_t *local =
        call->form == COLL_GPU_BLOCKING ? mca_coll_gpu_local_module(module) : NULL;
    unsigned bit = 1U << allocator;

    if ((asked & bit) == 0) {
        asked |= bit;
        taken |= convertor_sees_device(address) && transport_takes(allocator) ? bit : 0;
    }
    return (taken & bit) != 0 && leaves_data_to_transport(stock_module(&module->stock, call)) &&
           parts_leave_data_to_transport(&module->stock) &&
           (local == NULL || parts_leave_data_to_transport(&local->stock));
}

/* The variables are the library's own: the headers may be those of another build. */
bool mca_coll_gpu_point_to_point_warning(char *text, size_t size)
{
    bool built = opal_built_with_cuda_support;

    snprintf(text, size, "%s, so point-to-point calls on device buffers will crash%s. %s",
             built ? "Open MPI's CUDA support is switched off"
                   : "This Open MPI has no CUDA support",
             strcmp(mca_coll_gpu_pml(), "ucx") == 0
                 ? ", unless UCX has CUDA support and the datatype is contiguous"
                 : "",
             built ? "Set OMPI_MCA_opal_cuda_support=1."
                   : "Use one that was configured --with-cuda, or the conda package of coll/gpu, "
                     "which brings one.");
    return !built || !opal_cuda_support;
}
