/* What the simulated devices say about themselves. */
#include "driver.h"

#include <stdio.h>

static const int attributes[CU_DEVICE_ATTRIBUTE_MAX] = {
    [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = 9,
    [CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = SIM_MULTIPROCESSORS,
    [CU_DEVICE_ATTRIBUTE_WARP_SIZE] = 32,
    [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = SIM_THREADS_PER_BLOCK,
    [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR] = SIM_THREADS_PER_MULTIPROCESSOR,
    [CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR] = SIM_BLOCKS_PER_MULTIPROCESSOR,
    [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X] = SIM_THREADS_PER_BLOCK,
    [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y] = SIM_THREADS_PER_BLOCK,
    [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z] = SIM_MAX_BLOCK_Z,
    [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X] = INT32_MAX,
    [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y] = SIM_MAX_GRID_YZ,
    [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z] = SIM_MAX_GRID_YZ,
    [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK] = SIM_SHARED_BYTES,
    [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN] = SIM_SHARED_BYTES,
    [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR] = SIM_SHARED_BYTES,
    [CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT] = 2,
    [CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS] = 1,
    [CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING] = 1,
    [CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY] = 1,
    [CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED] = 1,
    [CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM] = 1,
    [CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY] = 1,
    [CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS] = 1,
    [CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED] = 1,
    [CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED] = 1,
    [CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS] = 1,
    [CU_DEVICE_ATTRIBUTE_CAN_USE_STREAM_WAIT_VALUE_NOR] = 1,
};

CUresult sim_device_status(CUdevice device)
{
    return device >= 0 && device < sim_settings.device_count ? CUDA_SUCCESS
                                                             : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetCount(int *count)
{
    SIM_ENTER(SIM_NEED_INIT);
    SIM_REQUIRE(count);
    *count = sim_settings.device_count;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    SIM_ENTER(SIM_NEED_INIT);
    SIM_REQUIRE(device);
    SIM_TRY(sim_device_status(ordinal));
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev)
{
    SIM_ENTER(SIM_NEED_INIT);
    SIM_REQUIRE(name && len > 0);
    SIM_TRY(sim_device_status(dev));
    snprintf(name, (size_t)len, "Simulated GPU");
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char *pciBusId, int len, CUdevice dev)
{
    SIM_ENTER(SIM_NEED_INIT);
    SIM_REQUIRE(pciBusId && len > 0);
    SIM_TRY(sim_device_status(dev));
    snprintf(pciBusId, (size_t)len, "0000:%02x:00.0", sim_settings.card[dev]);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetByPCIBusId(CUdevice *dev, const char *pciBusId)
{
    SIM_ENTER(SIM_NEED_INIT);
    SIM_REQUIRE(dev && pciBusId);
    for (*dev = 0; *dev < sim_settings.device_count; ++*dev) {
        if (sim_settings.card[*dev] == sim_card_on_bus(pciBusId)) {
            return CUDA_SUCCESS;
        }
    }
    return CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice dev)
{
    SIM_ENTER(SIM_NEED_INIT);
    SIM_REQUIRE(uuid);
    SIM_TRY(sim_device_status(dev));
    *uuid = sim_card_uuid(sim_settings.card[dev]);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev)
{
    SIM_ENTER(SIM_NEED_INIT);
    SIM_REQUIRE(pi && attrib > 0 && attrib < CU_DEVICE_ATTRIBUTE_MAX);
    SIM_TRY(sim_device_status(dev));
    switch (attrib) {
    case CU_DEVICE_ATTRIBUTE_PCI_BUS_ID:
        *pi = sim_settings.card[dev];
        break;
    case CU_DEVICE_ATTRIBUTE_MPS_ENABLED:
        *pi = sim_settings.mps;
        break;
    default:
        *pi = attributes[attrib];
    }
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice dev)
{
    SIM_ENTER(SIM_NEED_INIT);
    SIM_REQUIRE(bytes);
    SIM_TRY(sim_device_status(dev));
    *bytes = sim_settings.memory_bytes;
    return CUDA_SUCCESS;
}

CUresult cuDeviceCanAccessPeer(int *canAccessPeer, CUdevice dev, CUdevice peerDev)
{
    SIM_ENTER(SIM_NEED_INIT);
    SIM_REQUIRE(canAccessPeer);
    SIM_TRY(sim_device_status(dev));
    SIM_TRY(sim_device_status(peerDev));
    *canAccessPeer = dev != peerDev && sim_link_to(dev, sim_settings.card[peerDev]) != SIM_NONE;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetP2PAttribute(int *value, CUdevice_P2PAttribute attrib, CUdevice srcDevice,
                                 CUdevice dstDevice)
{
    SIM_ENTER(SIM_NEED_INIT);
    SIM_REQUIRE(value && attrib == CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED);
    SIM_TRY(sim_device_status(srcDevice));
    SIM_TRY(sim_device_status(dstDevice));
    *value = !sim_is_pcie(sim_link_to(srcDevice, sim_settings.card[dstDevice]));
    return srcDevice != dstDevice ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}
