/* The links between the simulated cards, for the driver and for NVML. */
#ifndef SIM_LINK_H
#define SIM_LINK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SIM_MAX_DEVICES 16

typedef enum sim_link {
    SIM_NVLINK, /* also from a card to itself */
    SIM_NOISY,  /* NVLink, where some loads get a wrong bit */
    SIM_PCIE,
    SIM_LOSSY,  /* PCIe, where some stores are lost */
    SIM_BRIDGE, /* PCIe, through a host bridge */
    SIM_NONE
} sim_link_t;

typedef struct sim_links {
    sim_link_t between[SIM_MAX_DEVICES][SIM_MAX_DEVICES];
} sim_links_t;

/* From CUDA_SIM_LINKS. Returns false if that is malformed. */
bool sim_links_read(sim_links_t *links);

/* Of a bus id such as "0000:03:00.0". Returns SIM_MAX_DEVICES if there is none. */
int sim_card_on_bus(const char *bus_id);

static inline bool sim_is_pcie(sim_link_t link)
{
    return link >= SIM_PCIE;
}

/* Whether a bad link spoils this access. It does so to one byte in each KiB. */
static inline bool sim_is_spoilt(uint64_t address, size_t bytes)
{
    return (100 - address) % 1024 < bytes;
}

#endif
