/*
 * Why a call leaves the fast path. Reasons travel between ranks, in one byte. Where ranks give
 * several, the later one stands.
 */
#ifndef COLL_GPU_REASON_H
#define COLL_GPU_REASON_H

#include <stdbool.h>

/* X(constant, words in the report) */
#define COLL_GPU_REASONS(X)                                                                        \
    X(NO_REASON, "-")                                                                              \
    X(NO_DATA, "no data")                                                                          \
    X(HOST_BUFFER, "host buffer")                                                                  \
    X(USER_OP_REASON, "user op")                                                                   \
    X(UNSUPPORTED_TYPE, "unsupported type")                                                        \
    X(INTERCOMMUNICATOR, "intercommunicator")                                                      \
    X(SIZES_DIFFER, "sizes differ")                                                                \
    X(REPEATED_EDGES, "repeated edges")                                                            \
    X(TOO_MANY_RANKS, "too many ranks")                                                            \
    X(NO_SHARED_MEMORY, "no shared memory")                                                        \
    X(SEVERAL_NODES, "several nodes")                                                              \
    X(NO_DRIVER, "no driver")                                                                      \
    X(NO_COMPONENT, "not on every rank")                                                           \
    X(SEVERAL_CONTEXTS, "several contexts")                                                        \
    X(IRREGULAR_TYPE, "irregular datatype")                                                        \
    X(IN_PLACE, "overlap in place")                                                                \
    X(SILENT_PEER, "peer silent")                                                                  \
    X(NOT_MAPPABLE, "not mappable")                                                                \
    X(NO_SOCKET, "virtual memory not shared")                                                      \
    X(OVER_PCIE, "PCIe link")                                                                      \
    X(OVER_HOST_BRIDGE, "host bridge")                                                             \
    X(NO_IPC, "no IPC")                                                                            \
    X(FAULTY_LINK, "faulty link")                                                                  \
    X(NO_KERNELS, "no kernels for this GPU")                                                       \
    X(OUT_OF_MEMORY, "out of memory")                                                              \
    X(BY_REQUEST, "as requested")                                                                  \
    X(PINNED_FRAGMENTS, "pinned fragments")                                                        \
    X(DEVICE_FRAGMENTS, "device fragments")                                                        \
    X(USER_BUFFERS, "user buffers")                                                                \
    X(NEW_BUFFER, "new buffer")                                                                    \
    X(LARGE_ALLOCATION, "large allocation")                                                        \
    X(TOUCHED_BY_CPU, "left to the CPU, as MPS is off")                                            \
    X(NEAR_HOLDER, "from a rank on this GPU")                                                      \
    X(TAKING_TURNS, "host bank, as MPS is off")

typedef enum coll_gpu_reason {
#define X(constant, words) COLL_GPU_##constant,
    COLL_GPU_REASONS(X)
#undef X
    /* From here on the call is not staged: it ends with an error. */
    COLL_GPU_MISMATCHED_SIZES,
    COLL_GPU_MISMATCHED_CALLS,
    COLL_GPU_MISMATCHED_SETTINGS,
    COLL_GPU_BAD_BUFFER,
    COLL_GPU_BAD_OP,
    COLL_GPU_HOST_FAILED, /* no host memory, or no message */
    COLL_GPU_DEVICE_FAILED
} coll_gpu_reason_t;

/* Of a reason that is no error. */
static inline const char *coll_gpu_reason_words(coll_gpu_reason_t reason)
{
#define X(constant, words) words,
    static const char *const all[] = {COLL_GPU_REASONS(X)};
#undef X
    return all[reason];
}

/* A rank may map none of some peer's buffers. Over PCIe it may still write to a channel. */
static inline bool coll_gpu_is_refusal(coll_gpu_reason_t reason)
{
    return COLL_GPU_OVER_PCIE <= reason && reason <= COLL_GPU_FAULTY_LINK;
}

/* Of those, the ones that something on the machine is to blame for. */
static inline bool coll_gpu_is_broken_ipc(coll_gpu_reason_t reason)
{
    return reason == COLL_GPU_NO_IPC || reason == COLL_GPU_FAULTY_LINK;
}

static inline bool coll_gpu_is_failed_import(coll_gpu_reason_t reason)
{
    return coll_gpu_is_refusal(reason) || reason == COLL_GPU_NO_SOCKET;
}

static inline bool coll_gpu_is_error(coll_gpu_reason_t reason)
{
    return reason >= COLL_GPU_MISMATCHED_SIZES;
}

#endif
