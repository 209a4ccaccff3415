/*
 * The process's unified address space: which ranges the driver knows, and who may touch them.
 *
 * Device addresses lie in an arena that is never accessible to the CPU. The bytes are mapped at the
 * same offset in a second arena, whose address only the simulator and kernels' twins learn.
 */
#ifndef SIM_SPACE_H
#define SIM_SPACE_H

#include "backing.h"

typedef enum sim_kind {
    SIM_DEVICE, /* these four lie in the arena */
    SIM_IMPORTED,
    SIM_POOL,
    SIM_RESERVED,
    SIM_MANAGED,
    SIM_PINNED,
    SIM_REGISTERED,
} sim_kind_t;

/* A part of a reserved range that has memory behind it. */
typedef struct sim_mapping {
    CUdeviceptr base;
    uint64_t size;
    unsigned long long id;
    CUdevice device;
    unsigned handle_types;
    unsigned accessors; /* a bit for each device */
    sim_backing_t *backing;
    struct sim_mapping *next;
} sim_mapping_t;

typedef struct sim_range {
    CUdeviceptr base;
    uint64_t size; /* as requested */
    sim_kind_t kind;
    unsigned long long id;
    CUcontext context; /* NULL for pool and reserved ranges, which outlive contexts */
    CUdevice device;
    bool portable;           /* SIM_REGISTERED: for all contexts */
    unsigned opens;          /* SIM_IMPORTED */
    sim_backing_t *backing;  /* a reference, or NULL */
    sim_mapping_t *mappings; /* SIM_RESERVED */
    struct sim_range *next;  /* by address */
} sim_range_t;

/* Addresses that are all accessible, and where their bytes are. */
typedef struct sim_window {
    CUdeviceptr base;
    uint64_t size;
    char *host;
    sim_link_t link; /* to memory of another process; SIM_NVLINK for any other */
} sim_window_t;

/* Copy engines reach the memory of every context. Kernels do not. */
typedef enum sim_agent {
    SIM_BY_COPY,
    SIM_BY_KERNEL,
} sim_agent_t;

CUresult sim_space_init(void);
unsigned long long sim_space_new_id(void);

/* Adds a range like `model` at the lowest free place in the arena. Takes over its backing. */
CUresult sim_space_place(const sim_range_t *model, uint64_t alignment, CUdeviceptr *base);
/* Adds a range of host memory at model->base. */
void sim_space_add(const sim_range_t *model);

sim_range_t *sim_space_ranges(void);
sim_range_t *sim_space_find(CUdeviceptr address);
sim_range_t *sim_space_find_overlap(CUdeviceptr base, uint64_t size);
sim_mapping_t *sim_space_find_mapping(const sim_range_t *range, CUdeviceptr address);
bool sim_space_in_arena(CUdeviceptr address);
/* Where the bytes of any address are. Needs no lock. */
void *sim_space_host(CUdeviceptr address);

/* Whether the context may touch `size` bytes at `address`, and the window that holds them. */
bool sim_space_window(CUcontext context, sim_agent_t agent, CUdeviceptr address, uint64_t size,
                      sim_window_t *window);

/* Between these two the lock is given up, and no memory goes away. */
void sim_space_begin_access(void);
void sim_space_end_access(void);
/* Waits until nobody is between those two. */
void sim_space_quiesce(void);

/* These two must follow sim_space_quiesce, with the lock held since. */
void sim_space_remove(sim_range_t *range);
void sim_space_unmap(CUdeviceptr base, uint64_t size);

void sim_space_remove_owned(CUcontext context);

/* Fills the start of fresh memory, so that a program cannot count on zeros. */
void sim_space_scribble(CUdeviceptr base, uint64_t size);

#endif
