#include "coll_gpu/device/link.h"

#include <dlfcn.h>
#include <string.h>

/* The numbers of nvml.h, which the Toolkit need not have. Its calls give 0 for success. */
enum {
    P2P_WRITE = 1,
    P2P_NVLINK = 2,
    P2P_OK = 0,
    P2P_UNKNOWN = 6,
    TOPOLOGY_HOST_BRIDGE = 30 /* the levels below it have only PCIe switches on the way */
};

static struct {
    int (*init)(void);
    int (*find)(const char *bus_id, void **device);
    int (*get_p2p_status)(void *from, void *to, int capability, int *status);
    int (*get_common_ancestor)(void *from, void *to, int *level);
} nvml;

static bool find_call(void *library, const char *symbol, void *entry)
{
    void *address = dlsym(library, symbol);

    memcpy(entry, &address, sizeof address);
    return address != NULL;
}

/* Never closed, since to start it again may take long. */
static bool need_nvml(void)
{
    static bool tried;
    static bool works;

    if (!tried) {
        void *library = dlopen("libnvidia-ml.so.1", RTLD_LAZY);

        tried = true;
        works =
            library != NULL && find_call(library, "nvmlInit_v2", &nvml.init) &&
            find_call(library, "nvmlDeviceGetHandleByPciBusId_v2", &nvml.find) &&
            find_call(library, "nvmlDeviceGetP2PStatus", &nvml.get_p2p_status) &&
            find_call(library, "nvmlDeviceGetTopologyCommonAncestor", &nvml.get_common_ancestor) &&
            nvml.init() == 0;
    }
    return works;
}

static int ask(void *from, void *to, int capability)
{
    int status = P2P_UNKNOWN;

    return nvml.get_p2p_status(from, to, capability, &status) == 0 ? status : P2P_UNKNOWN;
}

/* Only NVLink has them all. CUDA cannot say for a GPU that is hidden from this process. */
static bool has_atomics(const coll_gpu_bus_id_t *from, const coll_gpu_bus_id_t *to)
{
    CUdevice a = 0;
    CUdevice b = 0;
    int has = 0;

    return CU_CALL(cuDeviceGetByPCIBusId, &a, from->text) == COLL_GPU_DONE &&
           CU_CALL(cuDeviceGetByPCIBusId, &b, to->text) == COLL_GPU_DONE &&
           CU_CALL(cuDeviceGetP2PAttribute, &has, CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED,
                   a, b) == COLL_GPU_DONE &&
           has;
}

coll_gpu_status_t coll_gpu_bus_id_of(const coll_gpu_context_t *context, coll_gpu_bus_id_t *id)
{
    return CU_CALL(cuDeviceGetPCIBusId, id->text, sizeof id->text, context->device);
}

coll_gpu_link_t coll_gpu_link_between(const coll_gpu_bus_id_t *from, const coll_gpu_bus_id_t *to)
{
    void *a = NULL;
    void *b = NULL;
    int level = 0;

    if (strcmp(from->text, to->text) == 0) {
        return COLL_GPU_SAME_GPU;
    }
    if (!need_nvml() || nvml.find(from->text, &a) != 0 || nvml.find(to->text, &b) != 0) {
        return has_atomics(from, to) ? COLL_GPU_NVLINK : COLL_GPU_PCIE;
    }
    int writes = ask(a, b, P2P_WRITE);
    if (writes != P2P_OK && writes != P2P_UNKNOWN) {
        return COLL_GPU_UNLINKED;
    }
    int nvlink = ask(a, b, P2P_NVLINK);
    if (nvlink == P2P_OK || (nvlink == P2P_UNKNOWN && has_atomics(from, to))) {
        return COLL_GPU_NVLINK;
    }
    return nvml.get_common_ancestor(a, b, &level) == 0 && level >= TOPOLOGY_HOST_BRIDGE
               ? COLL_GPU_HOST_BRIDGE
               : COLL_GPU_PCIE;
}
