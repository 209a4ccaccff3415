/*
 * Stands in for the MPI library. Every datatype is a float, and every request ends as it begins.
 */
#include "rank.h"

static const coll_gpu_card_t *card(coll_gpu_comm_t *comm, int peer)
{
    (void)comm;
    return &shared->card[peer];
}

static bool surely_on_one_node(coll_gpu_comm_t *comm)
{
    (void)comm;
    return true;
}

static uint64_t key(coll_gpu_comm_t *comm)
{
    (void)comm;
    return 1 + (uint64_t)current->call->comm;
}

static int channels(void)
{
    return 100;
}

static int send(coll_gpu_comm_t *comm, int channel, int peer, const void *data, size_t count,
                MPI_Datatype type, MPI_Request *request)
{
    (void)comm, (void)channel, (void)type, (void)request;
    for (size_t unit = 0; unit < count * sizeof(float) / UNIT; unit++) {
        shared->mailbox[peer][unit] = payload_read(current->index, (uintptr_t)data + unit * UNIT);
    }
    return MPI_SUCCESS;
}

/* A receiver posts it only after it has been told that the message is sent. */
static int receive(coll_gpu_comm_t *comm, int channel, int peer, void *data, size_t count,
                   MPI_Datatype type, MPI_Request *request)
{
    (void)comm, (void)channel, (void)peer, (void)type, (void)request;
    for (size_t unit = 0; unit < count * sizeof(float) / UNIT; unit++) {
        payload_write(current->index, (uintptr_t)data + unit * UNIT, shared->mailbox[self][unit]);
    }
    return MPI_SUCCESS;
}

static void run_on_host(const coll_gpu_call_t *call)
{
    payload_run_on_host(current->index, self,
                        (uintptr_t)call->buffer[call->view[COLL_GPU_SOURCE].buffer].base,
                        (uintptr_t)call->buffer[COLL_GPU_RECV].base);
}

static int stock(coll_gpu_comm_t *comm, const coll_gpu_call_t *call, MPI_Request *request)
{
    (void)comm, (void)request;
    if (call->form != COLL_GPU_PERSISTENT) {
        run_on_host(call);
    }
    return MPI_SUCCESS;
}

static void skip_stock_tag(coll_gpu_comm_t *comm)
{
    (void)comm;
    require(current->call->action == SPREAD, "a call on all ranks skips the stock component's");
}

static bool stock_takes_device_memory(coll_gpu_comm_t *comm, const coll_gpu_call_t *call,
                                      const void *address, coll_gpu_allocator_t allocator)
{
    (void)comm, (void)call, (void)address, (void)allocator;
    return false;
}

static int request_start(MPI_Request *request)
{
    (void)request;
    run_on_host(&current->request->task.host_copy.call);
    return MPI_SUCCESS;
}

static bool request_test(MPI_Request *request, size_t least, int *error)
{
    (void)request, (void)least, (void)error;
    return true;
}

static void type_info(MPI_Datatype type, coll_gpu_type_info_t *info)
{
    (void)type;
    *info = (coll_gpu_type_info_t){sizeof(float), sizeof(float), 0, sizeof(float), true};
}

static const char *settings_differ(const coll_gpu_settings_t *a, const coll_gpu_settings_t *b)
{
    return a->timeout_ns != b->timeout_ns ? "timeout" : NULL;
}

static void log_error(coll_gpu_comm_t *comm, const char *message)
{
    (void)comm, (void)message;
    require(current->call->fails, "an error is logged");
    if (is_among(culprit(current->call))) {
        shared->has_cause[current->index] = true;
    }
}

static bool has_threads(void)
{
    return false;
}

const coll_gpu_services_t fake_services = {.has_threads = has_threads,
                                           .card = card,
                                           .surely_on_one_node = surely_on_one_node,
                                           .key = key,
                                           .channels = channels,
                                           .send = send,
                                           .receive = receive,
                                           .stock = stock,
                                           .skip_stock_tag = skip_stock_tag,
                                           .stock_takes_device_memory = stock_takes_device_memory,
                                           .request_start = request_start,
                                           .request_test = request_test,
                                           .type_info = type_info,
                                           .settings_differ = settings_differ,
                                           .log_error = log_error};
