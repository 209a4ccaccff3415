/* Device memory shared between processes. */
#include "space.h"

#include <string.h>

#define MAGIC 0x6375646173696d31U

typedef struct ticket {
    uint64_t magic;
    uint64_t size;
    sim_backing_name_t name;
} ticket_t;

_Static_assert(sizeof(ticket_t) <= sizeof(CUipcMemHandle), "a ticket fits in a handle");

CUresult cuIpcGetMemHandle(CUipcMemHandle *pHandle, CUdeviceptr dptr)
{
    SIM_ENTER(SIM_NEED_CONTEXT);
    const sim_range_t *range = sim_space_find(dptr);
    SIM_REQUIRE(pHandle && range && range->kind == SIM_DEVICE);
    ticket_t ticket = {MAGIC, range->size, range->backing->name};
    memset(pHandle, 0, sizeof *pHandle);
    memcpy(pHandle, &ticket, sizeof ticket);
    return CUDA_SUCCESS;
}

static sim_range_t *find_import(const ticket_t *ticket, CUdevice device)
{
    for (sim_range_t *range = sim_space_ranges(); range; range = range->next) {
        if (range->kind == SIM_IMPORTED && range->context->device == device &&
            range->backing->name.first == ticket->name.first) {
            return range;
        }
    }
    return NULL;
}

CUresult cuIpcOpenMemHandle(CUdeviceptr *pdptr, CUipcMemHandle handle, unsigned Flags)
{
    SIM_ENTER_UNSAFE(SIM_NEED_CONTEXT);
    CUdevice device = call.context->device;
    ticket_t ticket;
    memcpy(&ticket, &handle, sizeof ticket);
    SIM_REQUIRE(pdptr && ticket.magic == MAGIC && Flags == CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
    if (ticket.name.pid == sim_process()) {
        return CUDA_ERROR_INVALID_CONTEXT;
    }
    if (!sim_settings.ipc) {
        return CUDA_ERROR_MAP_FAILED;
    }
    if (sim_link_to(device, ticket.name.card) == SIM_NONE) {
        return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
    }

    sim_range_t *known = find_import(&ticket, device);
    if (known) {
        if (known->context != call.context) {
            return CUDA_ERROR_INVALID_CONTEXT;
        }
        known->opens++;
        *pdptr = known->base;
        return CUDA_SUCCESS;
    }
    sim_range_t model = {.size = ticket.size,
                         .kind = SIM_IMPORTED,
                         .context = call.context,
                         .device = sim_device_of(ticket.name.card, device),
                         .opens = 1};
    SIM_TRY(sim_backing_import(&ticket.name, &model.backing));
    return sim_space_place(&model, SIM_UNIT, pdptr);
}

CUresult cuIpcCloseMemHandle(CUdeviceptr dptr)
{
    SIM_ENTER_UNSAFE(SIM_NEED_CONTEXT);
    sim_stall(call.context);
    sim_space_quiesce();
    sim_range_t *range = sim_space_find(dptr);
    SIM_REQUIRE(range && range->kind == SIM_IMPORTED && range->base == dptr);
    if (--range->opens == 0) {
        sim_space_remove(range);
    }
    return CUDA_SUCCESS;
}
