/*
 * All that the engine asks of the MPI library. The glue in mca/ fills this table, so that no other
 * code depends on Open MPI's internals. Functions that return int return an MPI error code.
 */
#ifndef COLL_GPU_SERVICES_H
#define COLL_GPU_SERVICES_H

#include "coll_gpu/device/allocator.h"
#include "coll_gpu/plan/layout.h"

#include <mpi.h>

struct coll_gpu_call;
struct coll_gpu_settings;

/* The glue's own record of a communicator. */
typedef struct coll_gpu_comm coll_gpu_comm_t;

typedef struct coll_gpu_type_info {
    size_t size;
    ptrdiff_t extent;
    ptrdiff_t true_lb;
    ptrdiff_t true_extent;
    bool dense; /* any number of elements are one run of bytes, in order */
} coll_gpu_type_info_t;

/*
 * The channels, in order: the team's own; the poison messages'; and a network's for blocking calls,
 * for nonblocking ones, and for each persistent request.
 */
#define COLL_GPU_TEAM_CHANNEL 0
#define COLL_GPU_POISON_CHANNEL 1
#define COLL_GPU_FIRST_NETWORK_CHANNEL 2
#define COLL_GPU_NETWORK_CHANNELS 13

/* What each process tells the others through the launcher, before it has any communicator. */
typedef struct coll_gpu_card {
    uint64_t node; /* equal for processes on one node */
    uint64_t ipc_namespace;
    uint64_t nonce; /* of its directory */
    int directory;  /* the id of that, or -1 */
    bool has_driver;
} coll_gpu_card_t;

typedef struct coll_gpu_services {
    void (*progress)(void);
    bool (*has_threads)(void); /* that may call at the same time */
    MPI_Datatype packed; /* MPI_PACKED, which the engine cannot name: it links no MPI library */

    /* A peer's card, or NULL if it lacks the component. The first answer may take a while. */
    const coll_gpu_card_t *(*card)(coll_gpu_comm_t *comm, int peer);
    /* A quicker question, which may say false of ranks that are on one node. */
    bool (*surely_on_one_node)(coll_gpu_comm_t *comm);
    unsigned (*node_processes)(void); /* of this job */
    /* The same on all ranks. It comes again only after they have all freed the communicator. */
    uint64_t (*key)(coll_gpu_comm_t *comm);

    /* Point-to-point messages, which match only those of their channel. */
    int (*channels)(void); /* how many there are */
    int (*send)(coll_gpu_comm_t *comm, int channel, int peer, const void *data, size_t count,
                MPI_Datatype type, MPI_Request *request);
    int (*receive)(coll_gpu_comm_t *comm, int channel, int peer, void *data, size_t count,
                   MPI_Datatype type, MPI_Request *request);

    /* The request completes once the peer has received the word. Receiving never waits for one. */
    int (*send_poison)(coll_gpu_comm_t *comm, int peer, const uint64_t *word, MPI_Request *request);
    bool (*receive_poison)(coll_gpu_comm_t *comm, int *peer, uint64_t *word);

    /* Whether those between nodes had best be in device memory. The first answer may be slow. */
    bool (*takes_device_memory)(void);

    /* The stock collective, in the call's form. A blocking call leaves `request` alone. */
    int (*stock)(coll_gpu_comm_t *comm, const struct coll_gpu_call *call, MPI_Request *request);

    /* In place of a nonblocking one, where other ranks may make it. */
    void (*skip_stock_tag)(coll_gpu_comm_t *comm);
    /* Whether it is safe with device memory like that at `address`, in a call that only moves data.
     */
    bool (*stock_takes_device_memory)(coll_gpu_comm_t *comm, const struct coll_gpu_call *call,
                                      const void *address, coll_gpu_allocator_t allocator);
    int (*request_start)(MPI_Request *request);
    /*
     * Like MPI_Test, but drives no progress. Sets `*error` only if the request failed, as a receive
     * also does that gets fewer than `least` bytes.
     */
    bool (*request_test)(MPI_Request *request, size_t least, int *error);
    void (*request_free)(MPI_Request *request); /* and first cancels it, if it is under way */

    void (*type_info)(MPI_Datatype type, coll_gpu_type_info_t *info);
    /* Cached for as long as the type lives. NULL if memory runs out. */
    const coll_gpu_layout_t *(*type_layout)(MPI_Datatype type);
    /* A new type of `size` adjoining bytes at `displacement`. NULL if memory runs out. */
    MPI_Datatype (*type_compact)(size_t size, ptrdiff_t displacement);
    void (*type_free)(MPI_Datatype type);

    /* On host memory. It leaves `left op right`. */
    void (*reduce)(MPI_Op op, const void *left, void *right, int count, MPI_Datatype type);

    /* The name of a parameter in which the two differ, or NULL. */
    const char *(*settings_differ)(const struct coll_gpu_settings *a,
                                   const struct coll_gpu_settings *b);

    /* The error with which the library ends calls, once it has revoked them or lost a rank. */
    int (*interruption)(coll_gpu_comm_t *comm);
    int peer_died; /* the error for that */
    void (*abort)(coll_gpu_comm_t *comm, int error);

    /* That MPI_Comm_get_name would give. It lasts until the name is changed. */
    const char *(*name)(coll_gpu_comm_t *comm);
    /* Prints the message, after the names of the communicator and of this rank. */
    void (*log_error)(coll_gpu_comm_t *comm, const char *message);
    /* Prints what holds for every rank of the node, on the first of them only. */
    void (*warn)(const char *message);
} coll_gpu_services_t;

/* Set once, by coll_gpu_engine_start. */
extern coll_gpu_services_t coll_gpu_services;

#endif
