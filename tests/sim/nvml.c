/* As much of NVML as tells the links between the simulated cards. It sees all of them. */
#include "link.h"

#include <stdlib.h>
#include <string.h>

enum {
    SUCCESS = 0,
    NOT_SUPPORTED = 3,
    NOT_FOUND = 6,
    DRIVER_NOT_LOADED = 9
};

enum {
    CAPABILITY_NVLINK = 2,
    STATUS_OK = 0,
    STATUS_NOT_SUPPORTED = 5,
    LEVEL_SWITCHES = 20,
    LEVEL_HOST_BRIDGE = 30
};

int nvmlInit_v2(void);
int nvmlShutdown(void);
int nvmlDeviceGetCount_v2(unsigned *count);
int nvmlDeviceGetHandleByPciBusId_v2(const char *bus_id, void **device);
int nvmlDeviceGetP2PStatus(void *from, void *to, int capability, int *status);
int nvmlDeviceGetTopologyCommonAncestor(void *from, void *to, int *level);

static sim_links_t links;
static char cards[SIM_MAX_DEVICES]; /* a handle is the address of one */

static sim_link_t link_between(const char *from, const char *to)
{
    return links.between[from - cards][to - cards];
}

int nvmlInit_v2(void)
{
    const char *present = getenv("CUDA_SIM_NVML");
    return (!present || strcmp(present, "0") != 0) && sim_links_read(&links) ? SUCCESS
                                                                             : DRIVER_NOT_LOADED;
}

/* These two turn away hwloc, whose plugin may find this library too. */
int nvmlShutdown(void)
{
    return SUCCESS;
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
    *count = 0;
    return NOT_SUPPORTED;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char *bus_id, void **device)
{
    int card = sim_card_on_bus(bus_id);
    if (card == SIM_MAX_DEVICES) {
        return NOT_FOUND;
    }
    *device = &cards[card];
    return SUCCESS;
}

int nvmlDeviceGetP2PStatus(void *from, void *to, int capability, int *status)
{
    sim_link_t link = link_between(from, to);
    bool able = capability == CAPABILITY_NVLINK ? !sim_is_pcie(link) : link != SIM_NONE;
    *status = able ? STATUS_OK : STATUS_NOT_SUPPORTED;
    return SUCCESS;
}

/* As on real machines, cards with NVLink may be far apart on PCIe. */
int nvmlDeviceGetTopologyCommonAncestor(void *from, void *to, int *level)
{
    sim_link_t link = link_between(from, to);
    *level = link == SIM_PCIE || link == SIM_LOSSY ? LEVEL_SWITCHES : LEVEL_HOST_BRIDGE;
    return SUCCESS;
}
