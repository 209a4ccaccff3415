/*
 * The core of the simulated driver: its settings, its lock, contexts, and the prologue of every
 * entry point.
 *
 * One lock guards all state. An entry point holds it from SIM_ENTER to its return, except while it
 * waits. Every sim_ function expects it held, unless its comment says otherwise.
 */
#ifndef SIM_DRIVER_H
#define SIM_DRIVER_H

#include "link.h"

#include <cuda.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#define SIM_MULTIPROCESSORS 12
#define SIM_THREADS_PER_BLOCK 1024
#define SIM_THREADS_PER_MULTIPROCESSOR 2048
#define SIM_BLOCKS_PER_MULTIPROCESSOR 32
#define SIM_SHARED_BYTES 49152
#define SIM_MAX_GRID_YZ 65535
#define SIM_MAX_BLOCK_Z 64

/* A CUdevice counts the visible devices. A card is the same device in every process. */
typedef struct sim_settings {
    int device_count;
    int card[SIM_MAX_DEVICES];
    uint64_t memory_bytes;
    uint64_t delay_ns;
    sim_links_t links;
    bool peer_access;
    bool mps;
    bool ipc;
    bool trace;
    bool launch_blocking;
} sim_settings_t;

extern sim_settings_t sim_settings;

static inline sim_link_t sim_link_to(CUdevice device, int card)
{
    int own = sim_settings.card[device];
    return own == card || sim_settings.peer_access ? sim_settings.links.between[own][card]
                                                   : SIM_NONE;
}

CUresult sim_settings_read(void);
CUuuid sim_card_uuid(int card);
CUresult sim_device_status(CUdevice device);

/* Never freed, so that a stale handle is reported. */
struct CUctx_st {
    unsigned long long id; /* zero while destroyed */
    CUdevice device;
    unsigned flags;
    unsigned retains;
    CUresult error;                            /* sticky */
    unsigned long long peers[SIM_MAX_DEVICES]; /* ids of the contexts whose memory it may touch */
    CUstream legacy;
    CUstream streams; /* those that exist or still have work, the legacy one too */
    CUcontext next;
};

CUcontext sim_context_current(void);
CUresult sim_context_status(CUcontext context);

/* The head of a stream, event, module or function. Never freed, like a context. */
typedef struct sim_object {
    CUcontext context;
    unsigned long long context_id;
    bool destroyed;
    bool is_event;
    bool is_stream;
    bool is_implicit; /* a default stream, which the program did not make */
    void (*release)(struct sim_object *object); /* if set: frees its parts when its context ends */
    struct sim_object *next;
} sim_object_t;

void *sim_object_new(CUcontext context, size_t size);
CUresult sim_object_status(const void *handle);
/* Those of the contexts that exist, destroyed ones too. */
const sim_object_t *sim_objects(void);

/* These count a call or a launch towards the fault that the thread has armed, if any. */
CUresult sim_fault_call(const char *name, CUcontext context);
bool sim_fault_kernel(const char *name);
/* For cuSimCostlyCalls. */
void sim_count_costly_call(void);

typedef enum sim_need {
    SIM_NEED_NOTHING,
    SIM_NEED_INIT,
    SIM_NEED_CONTEXT, /* a current one, with no sticky error */
} sim_need_t;

typedef struct sim_call {
    CUresult status;
    CUcontext context; /* the current one, or NULL */
} sim_call_t;

sim_call_t sim_enter(const char *name, sim_need_t need);
void sim_leave(const sim_call_t *call);

#define SIM_TRY(expression)                                                                        \
    do {                                                                                           \
        CUresult tried = (expression);                                                             \
        if (tried != CUDA_SUCCESS) {                                                               \
            return tried;                                                                          \
        }                                                                                          \
    } while (0)

#define SIM_REQUIRE(condition) SIM_TRY((condition) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE)

/* Opens every entry point. Declares `call`, and holds the lock until the function returns. */
#define SIM_ENTER(need)                                                                            \
    __attribute__((cleanup(sim_leave))) const sim_call_t call = sim_enter(__func__, need);         \
    SIM_TRY(call.status)

/* Opens an entry point that a stream capture may forbid, as cuda.h's "potentially unsafe" ones. */
#define SIM_ENTER_UNSAFE(need)                                                                     \
    SIM_ENTER(need);                                                                               \
    sim_count_costly_call();                                                                       \
    SIM_TRY(sim_capture_check_unsafe())

/* These spoil the captures that forbid the call, and fail if there are any. */
CUresult sim_capture_check_unsafe(void);
CUresult sim_capture_check_stream(CUstream stream);
CUresult sim_capture_check_context(CUcontext context);

/* Waits for the context's queued work, and keeps other threads out of the driver meanwhile. */
void sim_stall(CUcontext context);

void sim_lock(void);
void sim_unlock(void);

#define SIM_FOREVER UINT64_MAX

/* Gives up the lock until `condition` is signalled or sim_now() reaches the deadline. */
void sim_sleep(pthread_cond_t *condition, uint64_t deadline_ns);
uint64_t sim_now(void);
/* The calling thread's number, which is not zero and is never reused. */
uint64_t sim_thread(void);

/* Runs the application's function without the lock, and refuses its driver calls. */
void sim_call_host(CUhostFn function, void *argument);

/* The rest need no lock, and abort if they fail. */
void sim_start_thread(void *(*run)(void *argument), void *argument);
void *sim_calloc_aligned(size_t alignment, size_t size) __attribute__((returns_nonnull));
void *sim_calloc(size_t size) __attribute__((returns_nonnull));
void sim_log(const char *format, ...) __attribute__((format(printf, 1, 2)));

static inline void *sim_pointer(CUdeviceptr address)
{
    return (void *)(uintptr_t)address;
}

#endif
