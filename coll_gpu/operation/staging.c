#include "coll_gpu/operation/staging.h"

#include "coll_gpu/cuda/launch.h"
#include "coll_gpu/util.h"

#include <limits.h>
#include <string.h>

/* The most that a kernel packs at a time, for a twin that is not pinned. */
#define PACKED_BYTES (4 * COLL_GPU_MIB)

/*
 * A compact type keeps the size of the user's, and the call keeps its counts, because stock
 * algorithms cut messages into segments by both.
 */
static int compact_type(coll_gpu_host_copy_t *copy, MPI_Datatype *type, size_t size, size_t offset)
{
    MPI_Datatype compact = coll_gpu_services.type_compact(size, (ptrdiff_t)offset);

    if (compact == NULL) {
        return MPI_ERR_NO_MEM;
    }
    *type = copy->types[copy->type_count++] = compact;
    return MPI_SUCCESS;
}

static int compact_uniform_type(coll_gpu_host_copy_t *copy, coll_gpu_buffer_t *buffer)
{
    coll_gpu_type_info_t info;

    coll_gpu_services.type_info(buffer->type, &info);
    return info.dense && info.true_lb == 0 ? MPI_SUCCESS
                                           : compact_type(copy, &buffer->type, info.size, 0);
}

static void compact_displs(coll_gpu_host_copy_t *copy, coll_gpu_buffer_t *buffer)
{
    size_t displ = 0;

    for (int i = 1; i < buffer->blocks; i++) {
        displ += coll_gpu_buffer_count(buffer, i - 1);
        if (buffer->wide_displs) {
            ((MPI_Aint *)copy->displs)[i] = (MPI_Aint)displ;
        } else {
            ((int *)copy->displs)[i] = (int)displ;
        }
    }
    buffer->displs = copy->displs;
}

/* Whether the displacements would fit their array if the blocks adjoined. */
static bool can_compact(const coll_gpu_buffer_t *buffer)
{
    size_t last = 0;

    for (int i = 1; buffer->displs != NULL && buffer->types == NULL && i < buffer->blocks; i++) {
        last += coll_gpu_buffer_count(buffer, i - 1);
    }
    return buffer->wide_displs || last <= INT_MAX;
}

/* The types carry the displacements, which an int of bytes could not. */
static int compact_block_types(coll_gpu_host_copy_t *copy, coll_gpu_buffer_t *buffer)
{
    size_t offset = 0;
    int error = MPI_SUCCESS;

    for (int i = 0; i < buffer->blocks && error == MPI_SUCCESS; i++) {
        coll_gpu_type_info_t info = {0};

        copy->block_types[i] = buffer->types[i];
        if (coll_gpu_buffer_count(buffer, i) > 0) {
            coll_gpu_services.type_info(buffer->types[i], &info);
        }
        if (info.size > 0) {
            error = compact_type(copy, &copy->block_types[i], info.size, offset);
            offset += coll_gpu_buffer_count(buffer, i) * info.size;
        }
    }
    buffer->types = copy->block_types;
    buffer->displs = copy->displs;
    return error;
}

static int compact(coll_gpu_host_copy_t *copy, coll_gpu_buffer_t *buffer)
{
    size_t types = buffer->types != NULL ? (size_t)buffer->blocks : 1;

    copy->types = calloc(2 * types, sizeof(MPI_Datatype));
    copy->displs = calloc(buffer->blocks, sizeof(MPI_Aint));
    if (copy->types == NULL || copy->displs == NULL) {
        return MPI_ERR_NO_MEM;
    }
    copy->block_types = copy->types + types;
    if (buffer->types != NULL) {
        return compact_block_types(copy, buffer);
    }
    if (buffer->displs != NULL) {
        compact_displs(copy, buffer);
    }
    return compact_uniform_type(copy, buffer);
}

/* Absent blocks keep their places. */
static size_t compact_bytes(const coll_gpu_buffer_t *buffer, const coll_gpu_memory_t *memory)
{
    coll_gpu_type_info_t info;

    if (buffer->absent == NULL) {
        return memory->bytes;
    }
    coll_gpu_services.type_info(buffer->type, &info);
    return info.size * buffer->count * (size_t)buffer->blocks;
}

static int prepare_buffer(coll_gpu_host_copy_t *copy, coll_gpu_buffer_t *buffer,
                          const coll_gpu_memory_t *memory, bool keep_layout)
{
    if (!keep_layout && can_compact(buffer)) {
        if (!coll_gpu_region_take(compact_bytes(buffer, memory), &copy->region)) {
            return MPI_ERR_NO_MEM;
        }
        buffer->base = copy->region.base;
        return compact(copy, buffer);
    }

    /* The base is aligned, as the op and the stock component expect. */
    uint64_t low = memory->low - (memory->low - (uintptr_t)buffer->base) % COLL_GPU_CACHE_LINE;
    if (!coll_gpu_region_take(memory->high - low, &copy->region)) {
        return MPI_ERR_NO_MEM;
    }
    buffer->base = (char *)((uintptr_t)copy->region.base + ((uintptr_t)buffer->base - low));
    return MPI_SUCCESS;
}

int coll_gpu_staging_prepare(coll_gpu_staging_t *staging, const coll_gpu_call_t *call,
                             const coll_gpu_memory_t *memory, coll_gpu_kind_t least)
{
    int error = MPI_SUCCESS;

    if (staging->prepared) {
        return MPI_SUCCESS;
    }
    staging->prepared = true;
    staging->call = *call;
    for (int i = 0; i < COLL_GPU_BUFFERS && error == MPI_SUCCESS; i++) {
        if (memory[i].kind >= least) {
            error = prepare_buffer(&staging->copy[i], &staging->call.buffer[i], &memory[i],
                                   call->op != NULL);
        }
    }
    return error;
}

void coll_gpu_staging_release(coll_gpu_staging_t *staging)
{
    if (!staging->prepared) {
        return;
    }
    if (staging->request != NULL) {
        coll_gpu_services.request_free(&staging->request);
    }
    for (int i = 0; i < COLL_GPU_BUFFERS; i++) {
        coll_gpu_host_copy_t *copy = &staging->copy[i];

        for (int t = 0; t < copy->type_count; t++) {
            coll_gpu_services.type_free(copy->types[t]);
        }
        free(copy->types);
        free(copy->displs);
        if (copy->region.base != NULL) {
            coll_gpu_region_give_back(&copy->region);
        }
    }
    *staging = (coll_gpu_staging_t){0};
}

typedef struct copier {
    coll_gpu_staging_t *staging;
    const coll_gpu_call_t *call;
    const coll_gpu_memory_t *memory;
    coll_gpu_context_t *context;
    bool to_host;
} copier_t;

static bool is_on_host(uint64_t address, uint64_t *bytes)
{
    coll_gpu_memory_t memory = {0};

    coll_gpu_survey_address(address, &memory);
    if (memory.kind != COLL_GPU_PAGEABLE) {
        *bytes = coll_gpu_min(*bytes, memory.allocation.base + memory.allocation.size - address);
    }
    return !coll_gpu_memory_on_device(&memory);
}

/* One copy if both are contiguous. The CPU takes what is on the host, however it is registered. */
static CUresult copy_pieces(const copier_t *copier, coll_gpu_kind_t kind,
                            const coll_gpu_block_t *user, const coll_gpu_block_t *host)
{
    for (uint64_t index = 0, bytes = 0; index < user->bytes; index += bytes) {
        bytes = user->bytes - index;
        uint64_t own =
            user->address + (uint64_t)coll_gpu_pattern_locate(&user->pattern, index, &bytes);
        uint64_t twin =
            host->address + (uint64_t)coll_gpu_pattern_locate(&host->pattern, index, &bytes);
        uint64_t from = copier->to_host ? own : twin;
        uint64_t to = copier->to_host ? twin : own;

        if (kind < COLL_GPU_DEVICE || (kind > COLL_GPU_DEVICE && is_on_host(own, &bytes))) {
            memcpy((void *)(uintptr_t)to, (void *)(uintptr_t)from, bytes);
        } else {
            CU_TRY(cuMemcpyAsync(to, from, bytes, copier->context->stream));
        }
    }
    return CUDA_SUCCESS;
}

/* `host` is where the kernel finds these bytes of the other side. */
static void copy_by_kernel(const copier_t *copier, const coll_gpu_block_t *user, uint64_t skip,
                           uint64_t bytes, coll_gpu_operand_t host, coll_gpu_launch_t *launch)
{
    coll_gpu_operand_t device = coll_gpu_operand(user->address, skip, &user->pattern);

    coll_gpu_launch_copy(launch, copier->to_host ? &device : &host,
                         copier->to_host ? &host : &device, bytes);
}

/* Between some bytes of a block of host memory and the same in a row. */
static void repack(const coll_gpu_block_t *block, uint64_t skip, uint64_t total, char *packed,
                   bool unpacks)
{
    for (uint64_t index = 0, bytes = 0; index < total; index += bytes) {
        bytes = total - index;
        int64_t distance = coll_gpu_pattern_locate(&block->pattern, skip + index, &bytes);
        char *piece = (char *)(uintptr_t)(block->address + (uint64_t)distance);

        memcpy(unpacks ? piece : packed + index, unpacks ? packed + index : piece, bytes);
    }
}

/* For a twin that is not pinned. It waits for each part, as a copy of pageable memory would. */
static CUresult copy_packed(const copier_t *copier, const coll_gpu_block_t *user,
                            const coll_gpu_block_t *host, const coll_gpu_region_t *packed,
                            coll_gpu_launch_t *launch)
{
    coll_gpu_operand_t row = {.address = coll_gpu_region_address(packed)};

    for (uint64_t skip = 0; skip < user->bytes && launch->result == CUDA_SUCCESS;
         skip += PACKED_BYTES) {
        uint64_t bytes = coll_gpu_min(PACKED_BYTES, user->bytes - skip);

        if (!copier->to_host) {
            repack(host, skip, bytes, packed->base, false);
        }
        copy_by_kernel(copier, user, skip, bytes, row, launch);
        coll_gpu_launch_fence(launch);
        CU_TRY(cuStreamSynchronize(launch->stream));
        if (copier->to_host && launch->result == CUDA_SUCCESS) {
            repack(host, skip, bytes, packed->base, true);
        }
    }
    return launch->result;
}

static bool is_for_kernel(const copier_t *copier, int buffer, const coll_gpu_block_t *user)
{
    return !coll_gpu_pattern_is_contiguous(&user->pattern) &&
           copier->memory[buffer].kind == COLL_GPU_DEVICE &&
           coll_gpu_context_need_kernels(copier->context, (coll_gpu_policy_t){0}) == CUDA_SUCCESS;
}

static CUresult copy_block(const copier_t *copier, coll_gpu_view_t view, int index,
                           coll_gpu_launch_t *launch)
{
    coll_gpu_elements_t elements[2];
    coll_gpu_block_t user;
    coll_gpu_block_t host;
    coll_gpu_kind_t kind = copier->memory[view.buffer].kind;

    coll_gpu_view_elements(copier->call, view, index, &elements[0]);
    coll_gpu_view_elements(&copier->staging->call, view, index, &elements[1]);
    if (!coll_gpu_elements_flatten(&elements[0], &user) ||
        !coll_gpu_elements_flatten(&elements[1], &host)) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    if (!is_for_kernel(copier, view.buffer, &user)) {
        return copy_pieces(copier, kind, &user, &host);
    }

    coll_gpu_region_t *twin = &copier->staging->copy[view.buffer].region;
    uint64_t pinned = coll_gpu_region_address(twin);
    if (pinned != 0) {
        uint64_t address = pinned + (host.address - (uintptr_t)twin->base);

        copy_by_kernel(copier, &user, 0, user.bytes, coll_gpu_operand(address, 0, &host.pattern),
                       launch);
        return CUDA_SUCCESS;
    }

    coll_gpu_region_t packed;
    if (!coll_gpu_region_take(PACKED_BYTES, &packed)) {
        return copy_pieces(copier, kind, &user, &host);
    }
    CUresult result = coll_gpu_region_keep_pinned(&packed, true) != 0
                          ? copy_packed(copier, &user, &host, &packed, launch)
                          : copy_pieces(copier, kind, &user, &host);
    if (result != CUDA_SUCCESS) {
        coll_gpu_cuda.cuStreamSynchronize(launch->stream); /* a kernel may still be using it */
    }
    coll_gpu_region_give_back(&packed);
    return result;
}

static CUresult copy_view(const copier_t *copier, int side)
{
    coll_gpu_view_t view = coll_gpu_view_merge(copier->call, copier->call->view[side]);
    coll_gpu_region_t *region = &copier->staging->copy[view.buffer].region;
    CUresult result = CUDA_SUCCESS;
    coll_gpu_launch_t launch;

    if (region->base == NULL) {
        return CUDA_SUCCESS;
    }
    if (coll_gpu_memory_on_device(&copier->memory[view.buffer])) {
        coll_gpu_region_keep_pinned(region, false); /* if this fails, the copies are only slower */
    }
    coll_gpu_launch_begin(&launch, copier->context, (coll_gpu_arithmetic_t){0}, COLL_GPU_LARGE,
                          (coll_gpu_policy_t){0});
    for (int i = 0; i < view.blocks && result == CUDA_SUCCESS; i++) {
        result = copy_block(copier, view, i, &launch);
    }
    return result == CUDA_SUCCESS ? coll_gpu_launch_end(&launch, NULL, 0) : result;
}

CUresult coll_gpu_staging_copy(coll_gpu_staging_t *staging, const coll_gpu_call_t *call,
                               const coll_gpu_memory_t *memory, coll_gpu_context_t *context,
                               int side)
{
    copier_t copier = {staging, call, memory, context, .to_host = side != COLL_GPU_TARGET};
    CUresult result = context != NULL ? coll_gpu_context_need_stream(context) : CUDA_SUCCESS;

    if (result == CUDA_SUCCESS) {
        result = copy_view(&copier, side == COLL_GPU_SOURCE ? side : COLL_GPU_TARGET);
    }
    /* Stock code lets a rank expect more than it is sent, and does not say how much came. */
    if (result == CUDA_SUCCESS && side == COLL_GPU_SOURCE &&
        (call->reads_target || call->op == NULL)) {
        result = copy_view(&copier, COLL_GPU_TARGET);
    }
    return result;
}
