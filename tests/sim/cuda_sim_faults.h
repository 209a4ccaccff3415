/*
 * What a test needs to make the simulated driver fail, and to see what a failure has left behind.
 * The real driver has none of this, so a program that uses it is linked to the simulator.
 */
#ifndef CUDA_SIM_FAULTS_H
#define CUDA_SIM_FAULTS_H

typedef enum cuda_sim_fault {
    CUDA_SIM_ONCE,   /* one call fails and does nothing; the context's queued work then lags */
    CUDA_SIM_STICKY, /* the current context dies at a call, and all the thread's calls fail */
    CUDA_SIM_KERNEL, /* a kernel faults after its first accesses, and its context dies */
} cuda_sim_fault_t;

/*
 * Has the fault strike the calling thread's nth call from now, or its nth kernel, counting from 1.
 * Calls that give virtual memory back are never struck.
 * A call that polls or that loads a kernel counts only the first time in a run of such calls, so
 * the count does not grow with the time that a program waits.
 */
void cuSimArm(cuda_sim_fault_t fault, unsigned nth);

/* Returns the name of the call or kernel that was struck, or NULL. A dead context stays dead. */
const char *cuSimDisarm(void);

/* Takes the current context's sticky error away, so that a test can free its buffers. */
void cuSimRevive(void);

/* Where the CPU finds the bytes of any address, with no wait and whatever its context's state. */
void *cuSimLocate(const void *address);

/*
 * Grows whenever the calling thread allocates, frees, registers or maps memory, opens or closes a
 * handle, loads a module or a kernel, or queries or waits for queued work.
 */
unsigned long cuSimCostlyCalls(void);

/* What the process holds in the contexts that exist. */
typedef struct cuda_sim_holdings {
    int events;
    int handles;     /* all streams, events, modules, functions and graphs */
    int allocations; /* of any kind of memory */
    int mappings;    /* of other processes' memory */
    int registrations;
} cuda_sim_holdings_t;

cuda_sim_holdings_t cuSimHoldings(void);

#endif
