/*
 * Runs transfers through the engine's launch code, in an arena of device memory, and compares every
 * byte of it with a reference that shares no code with the kernels. It also watches the driver
 * calls. Addresses in transfers count from the start of the arena. A failure exits.
 */
#ifndef TESTS_KERNELS_RIG_H
#define TESTS_KERNELS_RIG_H

#include "coll_gpu/device/launch.h"

#define RIG_MOST_OPERANDS 12

#define RIG_EXPECT(condition) ((condition) ? (void)0 : rig_fail(__FILE__, __LINE__, #condition))

typedef struct rig_case {
    coll_gpu_policy_t policy;
    coll_gpu_bin_t bin;
    coll_gpu_arithmetic_t arithmetic;
    unsigned blocks;  /* pretend that the card holds so many; 0 for the truth */
    bool two_streams; /* every other transfer goes to the blocking stream, in a second launch */
    int cache_bytes;  /* with `blocks`: pretend that too; 0 for a cache that holds anything */
    unsigned early_blocks; /* if not 0, a kernel of so many is launched before the batch is made */
    int64_t delay_ns;      /* from that launch to the batch */
} rig_case_t;

/* What the driver was asked to do in a case. The rest is of its last kernel. */
typedef struct rig_seen {
    int kernels, copies;
    const char *name;
    unsigned blocks, tiles, moves, mapping;
    bool lanes_merge, streams;
    bool delivered, served; /* the early kernel was sent the batch; and it did not give up */
} rig_seen_t;

void rig_open(void);
void rig_close(void);
_Noreturn void rig_fail(const char *file, int line, const char *condition);

/* Makes the mailbox's tickets wrap after a few more launches. */
void rig_age_tickets(void);

/* No kernel of the component has more blocks on the card at once. */
unsigned rig_most_blocks(void);
int rig_loaded_kernels(void);

__attribute__((format(printf, 2, 3))) void rig_begin(rig_case_t setting, const char *format, ...);

/* Fresh elements between guards, `offset` bytes past an aligned address. */
coll_gpu_operand_t rig_place(uint64_t bytes, unsigned offset);

void rig_add(coll_gpu_shape_t shape, uint64_t bytes, int sources, int targets,
             const coll_gpu_operand_t *operand);

/* Also checks that the policy's kernel, and its mapping, did the work. */
rig_seen_t rig_run(void);

/* An armed launch starts nothing, and knows when another has taken its kernel. */
void rig_arm_two(void);

/* Two copies that adjoin, but from two allocations, which the copy engine must keep apart. */
void rig_copy_across_allocations(coll_gpu_policy_t policy);

#endif
