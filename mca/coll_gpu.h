/*
 * The glue between Open MPI's coll framework and the engine. Only this folder sees Open MPI's
 * internal headers.
 */
#ifndef MCA_COLL_GPU_H
#define MCA_COLL_GPU_H

#include "mca/versions.h"

#include <ompi/op/op.h>

#include "coll_gpu/engine/engine.h"
#include "coll_gpu/util.h"
#include "mca/inquiry.h"

#include <dlfcn.h>

/* One communicator's module. */
typedef struct coll_gpu_comm {
    mca_coll_base_module_t super;
    char slack[MCA_COLL_GPU_MODULE_SLACK];
    ompi_communicator_t *comm;
    mca_coll_base_comm_coll_t stock; /* the functions that ours replaced; their modules are held */
    coll_gpu_team_t *team;
    bool has_stream;
    struct mca_coll_gpu_neighborhood *neighborhood; /* NULL until the first such call */
} mca_coll_gpu_module_t;

OMPI_DECLSPEC extern mca_coll_base_component_t mca_coll_gpu_component;

/* abi.c */
/* Returns false, after a warning, if the component was built for another Open MPI than this. */
bool mca_coll_gpu_check_abi(void);

/* After that: the last number of the version that has loaded it. */
extern long mca_coll_gpu_release;

/* parameters.c */
extern int mca_coll_gpu_priority;
extern char *mca_coll_gpu_exclude;
extern bool mca_coll_gpu_has_topology;
int mca_coll_gpu_register_parameters(void);
/* For MPI_Init. Returns false after saying what is wrong. */
bool mca_coll_gpu_read_parameters(int world_rank);
/* With what MPI_T has written since. For a bad value it says so, and gives that of MPI_Init. */
void mca_coll_gpu_current_settings(coll_gpu_settings_t *settings);
const char *mca_coll_gpu_settings_differ(const coll_gpu_settings_t *a,
                                         const coll_gpu_settings_t *b);

/* spelling.c */
/* Once the parameters are registered. It names a setting once in the life of the process. */
void mca_coll_gpu_name_unknown_settings(void);

/* peers.c */
/* Before Open MPI commits its modex. */
void mca_coll_gpu_publish_card(void);
void mca_coll_gpu_forget_cards(void);
/* As in services.h. */
const coll_gpu_card_t *mca_coll_gpu_card(mca_coll_gpu_module_t *module, int peer);
bool mca_coll_gpu_surely_on_one_node(mca_coll_gpu_module_t *module);
uint64_t mca_coll_gpu_key(mca_coll_gpu_module_t *module);

/* counters.c */
void mca_coll_gpu_register_counters(void);

/* siblings.c */
int mca_coll_gpu_open_siblings(void);

/* module.c */
mca_coll_base_module_t *mca_coll_gpu_comm_query(ompi_communicator_t *comm, int *priority);

/*
 * Ours on an intercommunicator's local group, unless another stands in front of it; or NULL. Only
 * for a blocking call: MPI_Comm_free frees that communicator even while requests are pending.
 */
static inline mca_coll_gpu_module_t *mca_coll_gpu_local_module(const mca_coll_gpu_module_t *module)
{
    if (!OMPI_COMM_IS_INTER(module->comm)) {
        return NULL;
    }
    mca_coll_base_module_t *first = module->comm->c_local_comm->c_coll->coll_bcast_module;
    return first->super.obj_class == module->super.super.obj_class ? (mca_coll_gpu_module_t *)first
                                                                   : NULL;
}

/* entry.c */
void mca_coll_gpu_install_entry_points(mca_coll_gpu_module_t *module);
/* Takes the references to the stock modules, for 1, or gives them back, for -1. */
void mca_coll_gpu_count_references(const mca_coll_base_comm_coll_t *stock, int change);

/* stock.c */
int mca_coll_gpu_call_stock(mca_coll_gpu_module_t *module, const coll_gpu_call_t *call,
                            MPI_Request *request);

/* awareness.c */

const char *mca_coll_gpu_pml(void);
/* As in inquiry.h. */
bool mca_coll_gpu_point_to_point_warning(char *text, size_t size);
/* As in services.h. */
bool mca_coll_gpu_stock_takes_device_memory(mca_coll_gpu_module_t *module,
                                            const coll_gpu_call_t *call, const void *address,
                                            coll_gpu_allocator_t allocator);

/* request.c */
int mca_coll_gpu_submit(MPI_Comm comm, coll_gpu_team_t *team, coll_gpu_call_t *call,
                        MPI_Request *handle);

/* A call of any form. */
static inline int mca_coll_gpu_hand_over(const mca_coll_gpu_module_t *module, MPI_Comm comm,
                                         coll_gpu_team_t *team, coll_gpu_call_t *call,
                                         MPI_Request *request)
{
    if (call->form != COLL_GPU_BLOCKING) {
        return mca_coll_gpu_submit(comm, team, call, request);
    }
    return module->has_stream ? coll_gpu_run_on_stream(team, call) : coll_gpu_run(team, call);
}

/* neighborhood.c */
bool mca_coll_gpu_need_neighborhood(mca_coll_gpu_module_t *module); /* false without memory */
int mca_coll_gpu_enter_neighborhood(mca_coll_gpu_module_t *module, coll_gpu_call_t *call,
                                    MPI_Request *request);
void mca_coll_gpu_forget_neighborhood(mca_coll_gpu_module_t *module);

/* datatype.c */
coll_gpu_arithmetic_t mca_coll_gpu_arithmetic(MPI_Datatype type, MPI_Op op);
void mca_coll_gpu_type_info(MPI_Datatype type, coll_gpu_type_info_t *info);
const coll_gpu_layout_t *mca_coll_gpu_type_layout(MPI_Datatype type);
MPI_Datatype mca_coll_gpu_type_compact(size_t size, ptrdiff_t displacement);
void mca_coll_gpu_type_free(MPI_Datatype type);
void mca_coll_gpu_types_stop(void);

/* ucx.c. Callers hold the engine's lock, or have the only thread that calls MPI. */
mca_coll_gpu_ucx_support_t mca_coll_gpu_ucx_support(void);
bool mca_coll_gpu_ucx_takes_device_memory(void);
bool mca_coll_gpu_ucx_wants_device_fragments(void);
/* UCX's functions are looked up, since a job that does not use it must not need it. */
/* NOLINTNEXTLINE(bugprone-macro-parentheses): a name */
#define FIND(library, name) ((__typeof__(name) *)dlsym(library, #name))

/* events.c */
void mca_coll_gpu_events_start(void);
void mca_coll_gpu_events_stop(void);

/* services.c */
extern const coll_gpu_services_t mca_coll_gpu_services;

#endif
