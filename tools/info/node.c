#include "node.h"

#include "notes.h"
#include "ranks.h"

#include <stdlib.h>
#include <string.h>

/* What a rank tells the others on its node. Its buffer begins with the number of the rank. */
typedef struct card {
    int rank;
    bool has_gpu;
    CUuuid gpu;
    CUresult export_result;
    CUipcMemHandle handle;
} card_t;

static CUresult export_buffer(const info_gpu_t *gpu, CUipcMemHandle *handle)
{
    CUresult result = info_gpu_copy(gpu->buffer, (CUdeviceptr)&info_rank, sizeof info_rank);
    return result ? result : coll_gpu_cuda.cuIpcGetMemHandle(handle, gpu->buffer);
}

/* Returns what went wrong, or NULL. */
static const char *read_buffer(const card_t *peer)
{
    CUdeviceptr mapping = 0;
    CUresult result = peer->export_result;
    int mark = -1;

    if (result == CUDA_SUCCESS) {
        result = coll_gpu_cuda.cuIpcOpenMemHandle(&mapping, peer->handle,
                                                  CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
    }
    if (result == CUDA_SUCCESS) {
        result = info_gpu_copy((CUdeviceptr)&mark, mapping, sizeof mark);
        coll_gpu_cuda.cuIpcCloseMemHandle(mapping);
    }
    if (result != CUDA_SUCCESS) {
        return coll_gpu_driver_text(result);
    }
    return mark == peer->rank ? NULL : "the mapping has the wrong contents";
}

static bool share_a_gpu(const card_t *a, const card_t *b)
{
    return a->has_gpu && b->has_gpu && memcmp(&a->gpu, &b->gpu, sizeof a->gpu) == 0;
}

static void try_ipc(const card_t *own, const card_t *cards, int count)
{
    const card_t *peer = cards;

    while (peer < cards + count && (peer->rank == info_rank || !share_a_gpu(own, peer))) {
        peer++;
    }
    if (peer == cards + count) {
        info_note(INFO_IPC, "not tried: no other rank is on the same GPU");
        return;
    }
    const char *failure = read_buffer(peer);
    info_note(INFO_IPC, "%s", failure ? "fails" : "works");
    if (failure) {
        info_note(INFO_PROBLEM,
                  "CUDA cannot map the memory of a rank on the same GPU (%s), so calls go through "
                  "the host. Run a node's ranks in one container, and as one user.",
                  failure);
    }
}

int info_check_node(const info_gpu_t *gpu)
{
    card_t own;
    int count, sharing = 0;

    memset(&own, 0, sizeof own); /* padding too, as it is sent */
    own.rank = info_rank;
    own.has_gpu = gpu->buffer != 0;
    own.gpu = gpu->uuid;
    if (own.has_gpu) {
        own.export_result = export_buffer(gpu, &own.handle);
    }
    card_t *cards = info_share_on_node(&own, sizeof own, &count);
    for (int i = 0; i < count; i++) {
        sharing += share_a_gpu(&own, &cards[i]);
    }
    if (own.has_gpu) {
        try_ipc(&own, cards, count);
    }
    int nodes = info_count(cards[0].rank == info_rank);
    free(cards);

    info_note(INFO_RANKS, "%d on %d node%s; %d on this node, %d on this GPU", info_ranks, nodes,
              info_plural(nodes), count, sharing);
    if (sharing > 1 && !gpu->under_mps) {
        info_note(INFO_ADVICE, "Ranks share a GPU without MPS, so their kernels take turns. To let "
                               "them overlap, start \"nvidia-cuda-mps-control -d\" first.");
    }
    return nodes;
}
