/*
 * The MPI requests of nonblocking and persistent calls. A request holds the communicator, op and
 * datatypes of its call until it is freed.
 */
#include "mca/coll_gpu.h"

#include <ompi/mca/coll/base/coll_base_util.h>
#include <ompi/mca/topo/base/base.h>

typedef struct mca_coll_gpu_request {
    ompi_coll_base_nbc_request_t super; /* the bindings cast to this */
    coll_gpu_request_t *engine;
    opal_object_t **held;
    size_t held_count;
    opal_object_t *few[2 + COLL_GPU_BUFFERS]; /* enough, but for a w call */
} mca_coll_gpu_request_t;

static void complete(void *owner, int error)
{
    ompi_request_t *request = owner;

    request->req_type = error == MPI_SUCCESS ? OMPI_REQUEST_COLL : MCA_COLL_GPU_FAILED_REQUEST;
    request->req_status.MPI_ERROR = error;
    ompi_request_complete(request, true);
}

static int start(size_t count, ompi_request_t **requests)
{
    for (size_t i = 0; i < count; i++) {
        requests[i]->req_complete = REQUEST_PENDING;
        requests[i]->req_state = OMPI_REQUEST_ACTIVE;
        coll_gpu_request_start(((mca_coll_gpu_request_t *)requests[i])->engine, complete,
                               requests[i]);
    }
    return OMPI_SUCCESS;
}

static int cancel(ompi_request_t *request, int completed)
{
    (void)request;
    (void)completed;
    return MPI_ERR_REQUEST; /* MPI allows no collective to be cancelled */
}

static int free_request(ompi_request_t **handle)
{
    mca_coll_gpu_request_t *request = (mca_coll_gpu_request_t *)*handle;

    if (!REQUEST_COMPLETE(*handle)) {
        return MPI_ERR_REQUEST;
    }
    coll_gpu_request_destroy(request->engine);
    OMPI_REQUEST_FINI(*handle);
    OBJ_RELEASE(request);
    *handle = MPI_REQUEST_NULL;
    return OMPI_SUCCESS;
}

static void construct(mca_coll_gpu_request_t *request)
{
    ompi_request_t *base = &request->super.super;

    base->req_type = OMPI_REQUEST_COLL;
    base->req_status = ompi_status_empty;
    base->req_start = start;
    base->req_free = free_request;
    base->req_cancel = cancel;
    request->held = request->few;
    request->held_count = 0;
}

static void destruct(mca_coll_gpu_request_t *request)
{
    for (size_t i = 0; i < request->held_count; i++) {
        OBJ_RELEASE(request->held[i]);
    }
    free(request->held != request->few ? request->held : NULL);
}

static OBJ_CLASS_INSTANCE(mca_coll_gpu_request_t, ompi_coll_base_nbc_request_t, construct,
                          destruct);

static void hold(mca_coll_gpu_request_t *request, void *object)
{
    OBJ_RETAIN(object);
    request->held[request->held_count++] = object;
}

static void hold_type(mca_coll_gpu_request_t *request, MPI_Datatype type)
{
    if (type != NULL && !ompi_datatype_is_predefined(type)) {
        hold(request, type);
    }
}

static void hold_arguments(mca_coll_gpu_request_t *request, MPI_Comm comm,
                           const coll_gpu_call_t *call)
{
    hold(request, comm);
    if (call->op != NULL && !ompi_op_is_intrinsic(call->op)) {
        hold(request, call->op);
    }
    for (int i = 0; i < COLL_GPU_BUFFERS; i++) {
        const coll_gpu_buffer_t *buffer = &call->buffer[i];

        /* A reduction's one datatype counts even on a rank that has no buffer. */
        if (buffer->blocks > 0 || call->op != NULL) {
            hold_type(request, buffer->type);
        }
        for (int block = 0; buffer->types != NULL && block < buffer->blocks; block++) {
            hold_type(request, buffer->types[block]);
        }
    }
}

/* Of a w call that is not described yet. */
static size_t most_held(MPI_Comm comm, const coll_gpu_call_t *call)
{
    int blocks[COLL_GPU_BUFFERS];

    blocks[0] = blocks[1] = (int)coll_gpu_max(ompi_comm_size(comm), ompi_comm_remote_size(comm));
    if (call->collective->neighborhood) {
        mca_topo_base_neighbor_count(comm, &blocks[COLL_GPU_RECV], &blocks[COLL_GPU_SEND]);
    }
    return 2 + (size_t)blocks[COLL_GPU_SEND] + (size_t)blocks[COLL_GPU_RECV];
}

int mca_coll_gpu_submit(MPI_Comm comm, coll_gpu_team_t *team, coll_gpu_call_t *call,
                        MPI_Request *handle)
{
    bool persistent = call->form == COLL_GPU_PERSISTENT;
    /* Made first, because a call that the engine has taken cannot be taken back. */
    mca_coll_gpu_request_t *request = OBJ_NEW(mca_coll_gpu_request_t);

    if (request == NULL) {
        return coll_gpu_forfeit(team);
    }
    if (call->buffer[COLL_GPU_SEND].types != NULL || call->buffer[COLL_GPU_RECV].types != NULL) {
        request->held = calloc(most_held(comm, call), sizeof(opal_object_t *));
    }
    int error = request->held != NULL ? coll_gpu_submit(team, call, &request->engine)
                                      : coll_gpu_forfeit(team);
    if (error != OMPI_SUCCESS) {
        OBJ_RELEASE(request); /* NOLINT(clang-analyzer-unix.Malloc): the only reference */
        return error;
    }

    hold_arguments(request, comm, call);
    *handle = &request->super.super;
    OMPI_REQUEST_INIT(*handle, persistent);
    (*handle)->req_mpi_object.comm = comm;
    return persistent ? OMPI_SUCCESS : start(1, handle);
}
