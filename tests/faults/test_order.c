/* What a call must wait for, and what it must not. A wait too many shows as a hang. */
#include "life.h"
#include "tests/mpi/flags.h"

#include <unistd.h>

/* Only makes it likely that a call which overtakes the default stream is caught on a real GPU. */
static void dawdle(void *unused)
{
    (void)unused;
    usleep(2000);
}

/* A stretch of a buffer that is wrong until work on the default stream puts it right. */
typedef struct damage {
    CUdeviceptr address;
    size_t bytes;
    buffer_t *saved;
    unsigned char filled[32];
} damage_t;

/* Fills put back the first bytes of the data, and a copy all of the buffer. */
static damage_t damage(const argument_t *argument, bool for_fills)
{
    const buffer_t *buffer = argument->buffers[0];
    damage_t hole = {0};
    if (!argument->side.used || memory_is_host(buffer->memory)) {
        return hole;
    }
    if (for_fills) {
        hole.address = (CUdeviceptr)buffer->data + argument->origins[0] +
                       layout_offset(argument->layouts[0], 0);
        hole.bytes = sizeof hole.filled;
        CHECK_CUDA(cuMemcpyDtoH(hole.filled, hole.address, hole.bytes));
    } else {
        hole.address = (CUdeviceptr)buffer->data;
        hole.bytes = buffer->bytes;
        hole.saved = buffer_acquire(MEMORY_DEVICE, hole.bytes);
        CHECK_CUDA(cuMemcpyDtoD((CUdeviceptr)hole.saved->data, hole.address, hole.bytes));
    }
    CHECK_CUDA(cuMemsetD8(hole.address, 0x5a, hole.bytes));
    return hole;
}

static void repair(const damage_t *hole)
{
    if (hole->saved) {
        CHECK_CUDA(cuMemcpyDtoD(hole->address, (CUdeviceptr)hole->saved->data, hole->bytes));
    }
    for (size_t i = 0; !hole->saved && i < hole->bytes; i++) {
        CHECK_CUDA(cuMemsetD8(hole->address + i, hole->filled[i], 1));
    }
}

/* The input must be seen, and what goes into the output must land before the result does. */
static void call_behind_repairs(const route_t *route, trial_t *trial, bool by_fills, int busy)
{
    damage_t holes[2] = {0};
    trial_load(trial);
    if (world_rank() == busy) {
        holes[SEND] = damage(&trial->send, by_fills);
        holes[RECEIVE] = damage(&trial->receive, by_fills);
    }
    CHECK_CUDA(cuCtxSynchronize());
    prefer_executor(0);
    if (world_rank() == busy) {
        CHECK_CUDA(cuLaunchHostFunc(NULL, dawdle, NULL));
        repair(&holes[SEND]);
        repair(&holes[RECEIVE]);
    }
    route_complete(route, trial);
    for (int i = 0; i < LENGTH(holes); i++) {
        if (holes[i].saved) {
            buffer_release(holes[i].saved);
        }
    }
}

/* One rank at a time is busy, or else the wait for one would cover for the others. */
void test_default_stream(const route_t *route, MPI_Comm comm)
{
    for (form_t form = BLOCKING; form < FORMS; form++) {
        trial_t *trial = route_trial(route, form, comm);
        route_complete(route, trial);
        for (int busy = 0; busy <= LAST_RANK; busy += LAST_RANK) {
            call_behind_repairs(route, trial, false, busy);
            call_behind_repairs(route, trial, true, busy);
        }
        trial_destroy(trial);
    }
}

/* From its return, each rank stays out of MPI and CUDA until all have returned. */
void test_sleepers(const route_t *route, MPI_Comm comm)
{
    atomic_int *flags = flags_create();
    int turn = 0;
    for (form_t form = BLOCKING; form < FORMS; form++) {
        trial_t *trial = route_trial(route, form, comm);
        for (int late = 0; late < ROUTE_RANKS; late++) {
            trial_load(trial);
            prefer_executor(late);
            const path_counts_t before = paths_read();
            trial_start(trial);
            trial_wait(trial);
            atomic_store(&flags[world_rank()], ++turn);
            for (int rank = 0; rank < ROUTE_RANKS; rank++) {
                flag_await(&flags[rank], turn);
            }
            route_expect_path(route, form, &before);
            trial_verify(trial);
        }
        trial_destroy(trial);
    }
    flags_destroy(flags);
}

/*
 * The sender joins the call only when its send is done, and sends only when the receiver makes no
 * other MPI call before it. So if the receiver waits there for the sender, the call must match it.
 */
static void send_into_call(const route_t *route, trial_t *trial, int receiver, atomic_int *flags,
                           int turn)
{
    const int sender = receiver == 0 ? LAST_RANK : 0;
    MPI_Request request = MPI_REQUEST_NULL;
    int token = world_rank() == sender ? turn : 0;

    trial_load(trial);
    if (world_rank() == receiver) {
        CHECK_MPI(MPI_Irecv(&token, 1, MPI_INT, sender, 0, MPI_COMM_WORLD, &request));
        atomic_store(&flags[receiver], turn);
    } else if (world_rank() == sender) {
        flag_await(&flags[receiver], turn);
        CHECK_MPI(MPI_Ssend(&token, 1, MPI_INT, receiver, 0, MPI_COMM_WORLD));
    }
    route_complete(route, trial);
    CHECK_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK(world_rank() != receiver || token == turn);
}

void test_synchronous_send(const route_t *route, MPI_Comm comm)
{
    atomic_int *flags = flags_create();
    int turn = 0;
    for (form_t form = BLOCKING; form < FORMS; form++) {
        trial_t *trial = route_trial(route, form, comm);
        for (int receiver = 0; receiver < ROUTE_RANKS; receiver++) {
            send_into_call(route, trial, receiver, flags, ++turn);
        }
        trial_destroy(trial);
    }
    flags_destroy(flags);
}
