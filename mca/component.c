/*
 * The component: its life from MPI_Init to MPI_Finalize, or from the start of the first MPI session
 * to the end of the last. A later session begins another life, with the static data of this one.
 */
#include "mca/coll_gpu.h"

#include <opal/runtime/opal_progress.h>
#include <opal/util/proc.h>

#include "coll_gpu/device/driver.h"
#include "coll_gpu/report/report.h"

static bool running;
static bool opening; /* the stock components, which brings the framework back to this one too */

static int register_component(void)
{
    return opening ? OMPI_SUCCESS : mca_coll_gpu_register_parameters();
}

/*
 * Only MPI_Init comes here, and not ompi_info or MPI_T. The stock components are opened even for an
 * Open MPI that this one cannot serve.
 */
static int open_component(void)
{
    if (opening) {
        return OMPI_SUCCESS;
    }
    opening = true;
    int error = mca_coll_gpu_open_siblings();
    opening = false;
    if (!mca_coll_gpu_check_abi()) {
        return OMPI_ERR_NOT_AVAILABLE;
    }

    /* Going on without the component would hand device pointers to code that cannot take them. */
    if (!mca_coll_gpu_read_parameters((int)OPAL_PROC_MY_NAME.vpid)) {
        exit(EXIT_FAILURE);
    }

    const char *missing = coll_gpu_driver_open();
    if (missing != NULL) {
        opal_output(
            0,
            "coll/gpu: the CUDA driver has no %s, so every buffer is taken for host memory. "
            "Install a driver for CUDA 12 or later.",
            missing);
    }
    mca_coll_gpu_publish_card();
    return error;
}

static int start(bool progress_threads, bool mpi_threads)
{
    coll_gpu_settings_t settings;
    char warning[256];

    (void)progress_threads, (void)mpi_threads; /* a later session may ask for more */
    mca_coll_gpu_current_settings(&settings);
    coll_gpu_engine_start(&mca_coll_gpu_services, mca_coll_gpu_priority >= 0 ? &settings : NULL);
    if (mca_coll_gpu_point_to_point_warning(warning, sizeof warning)) {
        coll_gpu_report_warn(warning);
    }
    mca_coll_gpu_events_start();
    running = true;
    return opal_progress_register(coll_gpu_engine_progress);
}

static int stop(void)
{
    if (running) {
        running = false;
        opal_progress_unregister(coll_gpu_engine_progress);
        coll_gpu_engine_report();
        mca_coll_gpu_events_stop();
        coll_gpu_engine_stop();
        mca_coll_gpu_types_stop();
        mca_coll_gpu_forget_cards();
    }
    return OMPI_SUCCESS;
}

mca_coll_base_component_t mca_coll_gpu_component = {
    .collm_version =
        {
            MCA_COLL_GPU_API_VERSION,
            .mca_component_name = "gpu",
            MCA_BASE_MAKE_VERSION(component, COLL_GPU_MAJOR, COLL_GPU_MINOR, COLL_GPU_RELEASE),
            .mca_open_component = open_component,
            .mca_close_component = stop,
            .mca_register_component_params = register_component,
        },
    .collm_data = {MCA_BASE_METADATA_PARAM_NONE},
    .collm_init_query = start,
    .collm_comm_query = mca_coll_gpu_comm_query,
};
