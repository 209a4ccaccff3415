/*
 * What a program needs to have its kernels run by the simulated driver.
 *
 * The simulator cannot run GPU code. It ignores a module's image, and cuModuleGetFunction(NAME)
 * looks for a host twin, `const cuda_sim_kernel_t cuda_sim_kernel_NAME`: first in the program, then
 * in the shared objects that CUDA_SIM_KERNELS lists, separated by colons.
 */
#ifndef CUDA_SIM_H
#define CUDA_SIM_H

#include <stddef.h>
#include <stdint.h>

#define CUDA_SIM_MAX_PARAMS 16

typedef struct cuda_sim_launch {
    unsigned grid[3];
    unsigned block[3];
    void **params; /* copied at the launch */
    /*
     * Where the twin finds `bytes` of memory at a device address. If the launching context may not
     * touch them all, or the address is no multiple of `alignment`, the kernel faults: the context
     * gets its sticky error and the call does not return, so a twin holds nothing to release.
     */
    void *(*memory)(uint64_t address, size_t bytes, size_t alignment);
    /* The same for a load of up to 16 bytes, which also faults if it would cross PCIe. */
    const void *(*source)(uint64_t address, size_t bytes, size_t alignment);
    /*
     * For a twin that spins: sleeps for a moment, in which memory may be unmapped. What `memory`
     * has returned is then out of date.
     */
    void (*pause)(void);
} cuda_sim_launch_t;

typedef struct cuda_sim_kernel {
    void (*run)(const cuda_sim_launch_t *launch); /* runs the whole grid */
    size_t param_sizes[CUDA_SIM_MAX_PARAMS];      /* ends at the first zero */
} cuda_sim_kernel_t;

#endif
