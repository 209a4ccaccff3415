#include "coll_gpu/memory/socket.h"

#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define BACKLOG 256
#define SERVER_PATIENCE 5000 /* milliseconds */

/* Stored once it listens, for the reaper. */
static atomic_int listener = -1;

/* A piece's size, with its file. */
typedef struct message {
    struct msghdr header;
    struct iovec data;
    uint64_t bytes;
    alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
} message_t;

static struct cmsghdr *prepare(message_t *message)
{
    *message = (message_t){.header = {.msg_iov = &message->data,
                                      .msg_iovlen = 1,
                                      .msg_control = message->control,
                                      .msg_controllen = CMSG_LEN(sizeof(int))},
                           .data = {&message->bytes, sizeof message->bytes}};
    return CMSG_FIRSTHDR(&message->header);
}

static socklen_t address_of(uint64_t name, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    return offsetof(struct sockaddr_un, sun_path) + 1 +
           snprintf(address->sun_path + 1, sizeof address->sun_path - 1, "coll_gpu.%" PRIx64, name);
}

/* The least send buffer holds a few messages: files in flight count against the user's limit. */
static bool set_limits(int connection, int patience)
{
    struct timeval time = {patience / 1000, patience % 1000 * 1000L};

    return setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &time, sizeof time) == 0 &&
           setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &time, sizeof time) == 0 &&
           setsockopt(connection, SOL_SOCKET, SO_SNDBUF, &(int){0}, sizeof(int)) == 0;
}

static bool is_same_user(int connection)
{
    struct ucred peer;

    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
           peer.uid == geteuid();
}

bool coll_gpu_socket_listen(uint64_t name)
{
    struct sockaddr_un address;

    if (listener >= 0) {
        return true;
    }
    socklen_t length = address_of(name, &address);
    int made = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (made < 0) {
        return false;
    }
    if (bind(made, (struct sockaddr *)&address, length) != 0 || listen(made, BACKLOG) != 0) {
        close(made);
        return false;
    }
    listener = made;
    return true;
}

void coll_gpu_socket_close(void)
{
    if (listener >= 0) {
        close(atomic_exchange(&listener, -1));
    }
}

/* Returns its size, or 0. */
static uint64_t send_piece(int connection, uint64_t address)
{
    message_t message;
    struct cmsghdr *control = prepare(&message);
    int file = -1;

    if (coll_gpu_piece_export(address, &message.bytes, &file) != COLL_GPU_DONE) {
        return 0;
    }
    *control = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof file), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(control), &file, sizeof file);

    bool sent = TEMP_FAILURE_RETRY(sendmsg(connection, &message.header, MSG_NOSIGNAL)) > 0;
    close(file);
    return sent ? message.bytes : 0;
}

static void answer(int connection)
{
    coll_gpu_allocation_t span;

    if (!is_same_user(connection) || !set_limits(connection, SERVER_PATIENCE) ||
        TEMP_FAILURE_RETRY(recv(connection, &span, sizeof span, 0)) != sizeof span ||
        !coll_gpu_allocation_exists(&span)) {
        return;
    }
    for (uint64_t offset = 0, bytes = 1; offset < span.size && bytes > 0; offset += bytes) {
        bytes = send_piece(connection, span.base + offset);
    }
}

/* The count is bounded, so that a flood of strangers cannot keep the reaper from its sweep. */
void coll_gpu_socket_serve(void)
{
    for (int i = 0; i < BACKLOG && listener >= 0; i++) {
        int connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

        if (connection < 0) {
            break;
        }
        answer(connection);
        close(connection);
    }
}

/* Returns the next piece's file, or -1. Each signal would start the socket's timeout anew. */
static int receive_piece(int connection, int patience, uint64_t *bytes)
{
    int64_t until = coll_gpu_nanoseconds() + patience * INT64_C(1000000);
    message_t message;
    const struct cmsghdr *control = prepare(&message);
    ssize_t length = 0;
    int file = -1;

    do {
        length = recvmsg(connection, &message.header, MSG_CMSG_CLOEXEC);
    } while (length < 0 && errno == EINTR && coll_gpu_nanoseconds() < until);
    /* A process that has too many files open gets the message without its file. */
    if (length > 0 && CMSG_FIRSTHDR(&message.header) != NULL && control->cmsg_type == SCM_RIGHTS) {
        memcpy(&file, CMSG_DATA(control), sizeof file);
    }
    *bytes = message.bytes;
    return file;
}

static coll_gpu_status_t receive_span(int connection, int patience, int device, uint64_t size,
                                      uint64_t *base)
{
    uint64_t imported = 0;

    COLL_GPU_TRY(coll_gpu_span_reserve(size, base));
    coll_gpu_status_t status = COLL_GPU_DONE;
    while (status == COLL_GPU_DONE && imported < size) {
        uint64_t bytes = 0;
        int file = receive_piece(connection, patience, &bytes);

        bytes = coll_gpu_min(bytes, size - imported);
        status = file >= 0 ? coll_gpu_piece_import(file, *base + imported, bytes) : COLL_GPU_FAILED;
        imported += status == COLL_GPU_DONE ? bytes : 0;
    }
    status = status == COLL_GPU_DONE ? coll_gpu_span_grant(*base, size, device) : status;
    if (status != COLL_GPU_DONE) {
        coll_gpu_span_close(*base, imported, size);
    }
    return status;
}

coll_gpu_status_t coll_gpu_socket_import(coll_gpu_exports_t *table,
                                         const coll_gpu_export_t *exported, int device,
                                         int patience, uint64_t *base)
{
    const coll_gpu_allocation_t *span = &exported->allocation;
    struct sockaddr_un address;
    socklen_t length = address_of(exported->owner, &address);
    int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    coll_gpu_status_t status = COLL_GPU_FAILED;

    if (connection < 0) {
        return status;
    }
    if (set_limits(connection, patience) &&
        connect(connection, (struct sockaddr *)&address, length) == 0 && is_same_user(connection) &&
        send(connection, span, sizeof *span, MSG_NOSIGNAL) > 0) {
        coll_gpu_exports_wake_owner(table);
        status = receive_span(connection, patience, device, span->size, base);
    }
    close(connection);
    return status;
}
