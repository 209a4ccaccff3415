/*
 * The module of a communicator. For a derived communicator all of this runs inside Open MPI's
 * progress, so it does local work only, unless the program has asked for stream order.
 */
#include "mca/coll_gpu.h"

static void destruct(mca_coll_gpu_module_t *module)
{
    if (module->team != NULL) {
        mca_coll_gpu_forget_neighborhood(module);
        coll_gpu_team_destroy(module->team);
        mca_coll_gpu_count_references(&module->stock, -1);
        /* This is MPI_Finalize, which does not close the component while MPI_T is open. */
        if (module->comm == MPI_COMM_WORLD) {
            coll_gpu_engine_report();
        }
    }
}

static OBJ_CLASS_INSTANCE(mca_coll_gpu_module_t, mca_coll_base_module_t, NULL, destruct);

#define STREAM_KEY "coll_gpu_stream"
#define MODE_KEY "coll_gpu_stream_mode"

/* Open MPI 5 shows a key only if somebody has set it as public. */
static void set_stream(mca_coll_gpu_module_t *module, const char *handle)
{
    opal_info_t *info = module->comm->super.s_info;

    if (OMPI_COMM_IS_TOPO(module->comm) && !mca_coll_gpu_need_neighborhood(module)) {
        coll_gpu_forfeit(module->team);
    }

    const char *mode = coll_gpu_team_set_stream(module->team, handle);
    opal_info_set(info, STREAM_KEY, handle);
    if (mode != NULL) {
        opal_info_set(info, MODE_KEY, mode);
    } else {
        opal_info_delete(info, MODE_KEY);
    }
}

/* Modules are enabled in rising priority, so the communicator now holds the stock functions. */
static int enable(mca_coll_base_module_t *super, ompi_communicator_t *comm)
{
    mca_coll_gpu_module_t *module = (mca_coll_gpu_module_t *)super;
    coll_gpu_members_t members = {.rank = ompi_comm_rank(comm),
                                  .size = ompi_comm_size(comm),
                                  .peers = ompi_group_size(comm->c_remote_group),
                                  .inter = OMPI_COMM_IS_INTER(comm)};
    coll_gpu_settings_t settings;
    char handle[MPI_MAX_INFO_VAL + 1];

    module->has_stream = members.has_stream =
        comm->super.s_info != NULL && mca_coll_gpu_info_get(comm->super.s_info, STREAM_KEY, handle);
    mca_coll_gpu_current_settings(&settings);
    module->comm = comm;
    module->team = coll_gpu_team_create(module, members, &settings);
    if (module->team == NULL) {
        return OMPI_ERR_OUT_OF_RESOURCE;
    }
    mca_coll_gpu_install_entry_points(module);
    if (module->has_stream) {
        set_stream(module, handle);
    } else if (comm->super.s_info != NULL) {
        opal_info_delete(comm->super.s_info, MODE_KEY); /* it came with another's info */
    }
    return OMPI_SUCCESS;
}

/* A rank without a GPU takes part too: it cannot know that the other ranks have none. */
mca_coll_base_module_t *mca_coll_gpu_comm_query(ompi_communicator_t *comm, int *priority)
{
    (void)comm;
    *priority = mca_coll_gpu_priority;
    if (*priority < 0) {
        return NULL;
    }

    mca_coll_gpu_module_t *module = OBJ_NEW(mca_coll_gpu_module_t);
    if (module == NULL) {
        return NULL;
    }
    module->team = NULL;
    module->neighborhood = NULL;
    module->super.coll_module_enable = enable;
    return &module->super;
}
