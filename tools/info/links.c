#include "links.h"

#include "coll_gpu/memory/links.h"
#include "coll_gpu/memory/pool.h"
#include "notes.h"
#include "ranks.h"

#include <stdio.h>

/* Its owner stays 0 if the rank has nothing to offer. */
static coll_gpu_context_t *offer_buffer(const info_gpu_t *gpu, coll_gpu_export_t *exported)
{
    coll_gpu_context_t *context = gpu->buffer ? coll_gpu_context_current() : NULL;
    coll_gpu_pointer_t pointer;

    if (!context || coll_gpu_pointer_query(gpu->buffer, &pointer) != COLL_GPU_DONE) {
        return NULL;
    }
    coll_gpu_ipc_offer(context, 1, &pointer.allocation, exported, &(bool){false});
    exported->gpu = coll_gpu_gpu_of(context);
    return context;
}

/* Keeps the first export of each GPU. Returns how many that is. */
static int keep_one_of_each(coll_gpu_export_t *exports, int count)
{
    int gpus = 0;

    for (int i = 0; i < count; i++) {
        int first = 0;

        while (first < gpus && exports[first].gpu != exports[i].gpu) {
            first++;
        }
        if (first == gpus && exports[i].gpu != 0) {
            exports[gpus++] = exports[i];
        }
    }
    return gpus;
}

static void note_problems(const bool *found)
{
    const bool unlinked = found[COLL_GPU_UNLINKED];
    const bool faulty = found[COLL_GPU_FAULTY];

    info_note(INFO_PEERS, "%s", unlinked || faulty ? "fails" : "works");
    if (found[COLL_GPU_HOST_BRIDGE]) {
        info_note(INFO_ADVICE,
                  "Another GPU is reached only through a host bridge, so calls with its ranks go "
                  "through the host. Choose GPUs that \"nvidia-smi topo -m\" joins by NV, PIX or "
                  "PXB.");
    }
    if (unlinked) {
        info_note(INFO_PROBLEM,
                  "CUDA cannot map the memory of a rank on another GPU of the node, so calls go "
                  "through the host. Let each rank see all the node's GPUs (srun --gpus-per-node), "
                  "and check \"nvidia-smi topo -p2p w\".");
    }
    if (faulty) {
        info_note(INFO_PROBLEM,
                  "A link to another GPU has corrupted a test pattern, so calls go through the "
                  "host. On PCIe, boot with the IOMMU off or with iommu=pt, and turn ACS off.");
    }
}

static void note_row(coll_gpu_context_t *context, const coll_gpu_export_t *exports, int gpus)
{
#define X(constant, name, reason) name,
    static const char *const names[] = {COLL_GPU_LINKS(X)};
#undef X
    bool found[COLL_GPU_LENGTH(names)] = {false};
    char row[200] = "";
    size_t length = 0;
    int own = 0;

    for (int i = 0; i < gpus; i++) {
        coll_gpu_link_t link;

        if (coll_gpu_links_find(context, &exports[i], true, &link) != COLL_GPU_DONE) {
            link = COLL_GPU_UNLINKED;
        }
        found[link] = true;
        own = exports[i].gpu == coll_gpu_gpu_of(context) ? i : own;
        if (length < sizeof row) {
            length += (size_t)snprintf(row + length, sizeof row - length, " %-6s", names[link]);
        }
    }
    info_note(INFO_LINKS, "GPU %2d:%s", own, row);
    note_problems(found);
}

void info_check_links(const info_gpu_t *gpu)
{
    coll_gpu_export_t own = {0};
    coll_gpu_context_t *context = offer_buffer(gpu, &own);
    int count = 0;
    coll_gpu_export_t *exports = info_share_on_node(&own, sizeof own, &count);
    int gpus = keep_one_of_each(exports, count);

    if (context && gpus == 1) {
        info_note(INFO_PEERS, "not tried: no other rank is on another GPU of the node");
    } else if (context &&
               coll_gpu_context_need_kernels(context, (coll_gpu_policy_t){0}) != COLL_GPU_DONE) {
        info_note(INFO_PEERS, "not tried: the kernels cannot be loaded");
    } else if (context) {
        note_row(context, exports, gpus);
    }
    free(exports);
    info_count(true); /* until all have come here, some may need this rank's answers */
    coll_gpu_ipc_close_all();
    coll_gpu_pool_free_all();
    coll_gpu_context_release_all();
}
