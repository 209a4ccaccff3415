/*
 * The table of services that the engine gets, and those of them that deal with messages.
 */
#include "mca/coll_gpu.h"

#include <ompi/mca/coll/base/coll_base_util.h>
#include <ompi/mca/pml/pml.h>
#include <opal/runtime/opal_progress.h>
#include <opal/util/proc.h>

static void progress(void)
{
    opal_progress();
}

/*
 * Our tags rise from the lowest that the transport has, and libnbc's fall towards them from the
 * top. To draw ours from libnbc would put us out of step with a rank that lacks the component.
 */
static int tag_of(int channel)
{
    return channel - mca_pml.pml_max_tag;
}

static int count_channels(void)
{
    return mca_pml.pml_max_tag / 2;
}

static int send_message(mca_coll_gpu_module_t *module, int channel, int peer, const void *data,
                        size_t count, MPI_Datatype type, MPI_Request *request)
{
    return MCA_PML_CALL(isend(data, count, type, peer, tag_of(channel), MCA_PML_BASE_SEND_STANDARD,
                              module->comm, request));
}

static int receive_message(mca_coll_gpu_module_t *module, int channel, int peer, void *data,
                           size_t count, MPI_Datatype type, MPI_Request *request)
{
    return MCA_PML_CALL(irecv(data, count, type, peer, tag_of(channel), module->comm, request));
}

static int start_request(MPI_Request *request)
{
    /* Open MPI gives a persistent call that has nothing to do a request with no start function. */
    return (*request)->req_type == OMPI_REQUEST_NOOP ? OMPI_SUCCESS
                                                     : (*request)->req_start(1, request);
}

static bool has_ended(MPI_Request request)
{
    return REQUEST_COMPLETE(request) || MCA_COLL_GPU_HAS_FAILED(request);
}

static bool test_request(MPI_Request *request, size_t least, int *error)
{
    if (!has_ended(*request)) {
        return false;
    }
    opal_atomic_rmb();
    if ((*request)->req_status.MPI_ERROR != MPI_SUCCESS) {
        *error = (*request)->req_status.MPI_ERROR;
    } else if ((*request)->req_status._ucount < least) {
        *error = MPI_ERR_TRUNCATE;
    }
    if ((*request)->req_persistent) {
        (*request)->req_state = OMPI_REQUEST_INACTIVE;
    } else {
        ompi_request_free(request);
    }
    return true;
}

static void free_request(MPI_Request *request)
{
    if (!REQUEST_COMPLETE(*request)) {
        ompi_request_cancel(*request);
    }
    ompi_request_free(request);
}

static int send_poison(mca_coll_gpu_module_t *module, int peer, const uint64_t *word,
                       MPI_Request *request)
{
    return MCA_PML_CALL(isend(word, 1, MPI_UINT64_T, peer, tag_of(COLL_GPU_POISON_CHANNEL),
                              MCA_PML_BASE_SEND_SYNCHRONOUS, module->comm, request));
}

/*
 * A probe that finds nothing would drive progress, and a user's op could then make a call that no
 * step can serve. It polls, since Open MPI's own wait must not be nested in a thread's progress.
 */
static bool receive_poison(mca_coll_gpu_module_t *module, int *peer, uint64_t *word)
{
    MPI_Request request = NULL;
    int error = receive_message(module, COLL_GPU_POISON_CHANNEL, MPI_ANY_SOURCE, word, 1,
                                MPI_UINT64_T, &request);

    if (error != MPI_SUCCESS) {
        return false;
    }
    if (!REQUEST_COMPLETE(request)) {
        ompi_request_cancel(request);
    }
    while (!has_ended(request)) {
        opal_progress();
    }
    opal_atomic_rmb();
    bool found = !request->req_status._cancelled;
    *peer = request->req_status.MPI_SOURCE;
    return test_request(&request, 0, &error) && found && error == MPI_SUCCESS;
}

/* libnbc gives each call the next tag. */
static void skip_stock_tag(mca_coll_gpu_module_t *module)
{
    ompi_coll_base_nbc_reserve_tags(module->comm, 1);
}

static bool has_threads(void)
{
    return MCA_COLL_GPU_THREAD_MULTIPLE;
}

static unsigned node_processes(void)
{
    return (unsigned)opal_process_info.num_local_peers + 1;
}

static int interruption(mca_coll_gpu_module_t *module)
{
    return MCA_COLL_GPU_INTERRUPTION(module->comm);
}

static void abort_job(mca_coll_gpu_module_t *module, int error)
{
    PMPI_Abort(module->comm, error);
}

static void reduce(MPI_Op op, const void *left, void *right, int count, MPI_Datatype type)
{
    ompi_op_reduce(op, (void *)left, right, count, type);
}

static const char *name_of(mca_coll_gpu_module_t *module)
{
    return (module->comm->c_flags & OMPI_COMM_NAMEISSET) != 0 ? module->comm->c_name : "";
}

static void log_error(mca_coll_gpu_module_t *module, const char *message)
{
    MPI_Comm comm = module->comm;
    const char *name = comm->c_name;

    opal_output(0, "coll/gpu: rank %d of %s: %s", ompi_comm_rank(comm),
                name != NULL && *name != '\0' ? name : "an unnamed communicator", message);
}

static void warn(const char *message)
{
    if (opal_process_info.my_local_rank == 0) {
        opal_output(0, "coll/gpu: %s", message);
    }
}

const coll_gpu_services_t mca_coll_gpu_services = {
    .progress = progress,
    .packed = MPI_PACKED,
    .card = mca_coll_gpu_card,
    .surely_on_one_node = mca_coll_gpu_surely_on_one_node,
    .key = mca_coll_gpu_key,
    .channels = count_channels,
    .send = send_message,
    .receive = receive_message,
    .send_poison = send_poison,
    .receive_poison = receive_poison,
    .takes_device_memory = mca_coll_gpu_ucx_wants_device_fragments,
    .stock = mca_coll_gpu_call_stock,
    .skip_stock_tag = skip_stock_tag,
    .has_threads = has_threads,
    .node_processes = node_processes,
    .stock_takes_device_memory = mca_coll_gpu_stock_takes_device_memory,
    .request_start = start_request,
    .request_test = test_request,
    .request_free = free_request,
    .type_info = mca_coll_gpu_type_info,
    .type_layout = mca_coll_gpu_type_layout,
    .type_compact = mca_coll_gpu_type_compact,
    .type_free = mca_coll_gpu_type_free,
    .reduce = reduce,
    .settings_differ = mca_coll_gpu_settings_differ,
    .interruption = interruption,
    .peer_died = MCA_COLL_GPU_PEER_DIED,
    .abort = abort_job,
    .name = name_of,
    .log_error = log_error,
    .warn = warn,
};
