#include "fate.h"

#include "arrival.h"
#include "coll_gpu/plan/mailbox.h"
#include "tests/leaks/spy.h"
#include "tests/mpi/buffer.h"
#include "tests/mpi/check.h"
#include "tests/mpi/job.h"

#include <dlfcn.h>

#define SPELL(name) #name
#define SYMBOL_OF(name) SPELL(name) /* cuda.h renames it */

/* This rank's early launch in the current call. */
static struct launch {
    volatile coll_gpu_mailbox_t *mailbox;
    uint64_t ticket;
    long blocks;
    bool leaving_hidden;
} launch;

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec hGraphExec, CUgraphNode hNode,
                                        const CUDA_KERNEL_NODE_PARAMS *nodeParams)
{
    __typeof__(cuGraphExecKernelNodeSetParams) *real =
        (__typeof__(real))dlsym(RTLD_NEXT, SYMBOL_OF(cuGraphExecKernelNodeSetParams));

    if (nodeParams->blockDimX == COLL_GPU_EARLY_THREADS) {
        const coll_gpu_ticket_t *ticket = nodeParams->kernelParams[0];
        void *mailbox = NULL;

        CHECK_CUDA(
            cuPointerGetAttribute(&mailbox, CU_POINTER_ATTRIBUTE_HOST_POINTER, ticket->mailbox));
        launch = (struct launch){mailbox, ticket->number, nodeParams->gridDimX, false};
    }
    return real(hGraphExec, hNode, nodeParams);
}

static uint64_t ticket_in_mail(void)
{
    return launch.mailbox->word[0] >> 32;
}

bool fate_is_sealed(void)
{
    return launch.mailbox && ticket_in_mail() >= launch.ticket;
}

bool after_leaving(void)
{
    CHECK(launch.mailbox);
    while (launch.mailbox->left != launch.ticket) {
        /* The leader's clock stands meanwhile. */
    }
    return true;
}

bool after_leaving_unheard(void)
{
    if (!launch.leaving_hidden) {
        launch.leaving_hidden = after_leaving();
    }
    launch.mailbox->left = fate_is_sealed() ? launch.ticket : 0;
    return true;
}

static fate_t own_fate(void)
{
    if (!launch.mailbox) {
        return NOT_LAUNCHED;
    }
    CHECK(fate_is_sealed());
    if (ticket_in_mail() > launch.ticket) {
        return DISMISSED;
    }
    return launch.mailbox->left == launch.ticket ? MISSED : SERVED;
}

void fate_begin(const story_t *story)
{
    launch = (struct launch){0};
    spy.kernels = 0;
    arrival_begin(story->first, story->apart_ns, story->admits);
}

void fate_end(story_t *story)
{
    arrival_end();

    const fate_t fate = own_fate();
    story->fate = (fate_t)world_most(world_rank() == story->first ? fate : NOT_LAUNCHED);
    story->blocks = world_most(launch.blocks);
    story->long_mail =
        world_most(fate == SERVED && (uint32_t)launch.mailbox->word[0] > COLL_GPU_POLLED_WORDS);
    story->other_kernels = world_total(spy.kernels - (fate != NOT_LAUNCHED));
    CHECK(story->fate != SERVED || story->other_kernels == 0);
}
