/* The environment variables that shape the simulated machine. cuInit reads them once. */
#include "driver.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

sim_settings_t sim_settings;

static CUresult read_number(const char *name, long long least, long long most, long long *value)
{
    const char *text = getenv(name);
    if (!text || !*text) {
        return CUDA_SUCCESS;
    }
    char *end;
    *value = strtoll(text, &end, 10);
    if (*end || *value < least || *value > most) {
        sim_log("%s is \"%s\", but must be a whole number from %lld to %lld", name, text, least,
                most);
        return CUDA_ERROR_INVALID_VALUE;
    }
    return CUDA_SUCCESS;
}

CUuuid sim_card_uuid(int card)
{
    CUuuid uuid = {"?simulated-gpu-"};
    uuid.bytes[0] = (char)card;
    return uuid;
}

static bool uuid_starts_with(int card, const char *prefix, size_t length)
{
    CUuuid uuid = sim_card_uuid(card);
    char text[48] = "GPU";
    for (size_t i = 0, used = 3; i < sizeof uuid.bytes; i++) {
        bool dash = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        used += (size_t)snprintf(text + used, sizeof text - used, "%s%02x", dash ? "-" : "",
                                 (unsigned char)uuid.bytes[i]);
    }
    return !strncmp(text, prefix, length);
}

/* The one card that an entry of CUDA_VISIBLE_DEVICES names by number or by UUID, or -1. */
static int named_card(const char *entry, size_t length, int cards)
{
    char *end;
    long number = strtol(entry, &end, 10);
    if (end != entry) {
        return number >= 0 && number < cards ? (int)number : -1;
    }
    int found = -1;
    int matches = 0;
    for (int card = 0; card < cards && length > strlen("GPU-"); card++) {
        if (uuid_starts_with(card, entry, length)) {
            found = card;
            matches++;
        }
    }
    return matches == 1 ? found : -1;
}

/* As with the real driver, the list ends at its first invalid entry. */
static CUresult choose_visible(int cards)
{
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    for (int card = 0; !list && card < cards; card++) {
        sim_settings.card[sim_settings.device_count++] = card;
    }
    for (unsigned seen = 0; list && *list;) {
        size_t length = strcspn(list, ",");
        int card = named_card(list, length, cards);
        if (card < 0) {
            break;
        }
        if (seen & 1U << card) {
            return CUDA_ERROR_INVALID_DEVICE;
        }
        seen |= 1U << card;
        sim_settings.card[sim_settings.device_count++] = card;
        list += length + (list[length] == ',');
    }
    return sim_settings.device_count ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult sim_settings_read(void)
{
    long long cards = 2;
    long long memory_mb = 32768;
    long long delay_us = 50;
    long long peer_access = 1;
    long long mps = 0;
    long long ipc = 1;
    long long trace = 0;
    long long launch_blocking = 0;
    SIM_TRY(read_number("CUDA_SIM_DEVICES", 0, SIM_MAX_DEVICES, &cards));
    SIM_TRY(read_number("CUDA_SIM_MEMORY_MB", 1, 262144, &memory_mb));
    SIM_TRY(read_number("CUDA_SIM_DELAY_US", 0, 3600000000, &delay_us));
    SIM_TRY(read_number("CUDA_SIM_PEER_ACCESS", 0, 1, &peer_access));
    if (!sim_links_read(&sim_settings.links)) {
        sim_log("CUDA_SIM_LINKS is \"%s\", but must be like pcie,0-1=nvlink,0-2=none",
                getenv("CUDA_SIM_LINKS"));
        return CUDA_ERROR_INVALID_VALUE;
    }
    SIM_TRY(read_number("CUDA_SIM_MPS", 0, 1, &mps));
    SIM_TRY(read_number("CUDA_SIM_IPC", 0, 1, &ipc));
    SIM_TRY(read_number("CUDA_SIM_TRACE", 0, 1, &trace));
    SIM_TRY(read_number("CUDA_LAUNCH_BLOCKING", 0, 1, &launch_blocking));
    sim_settings.memory_bytes = (uint64_t)memory_mb << 20;
    sim_settings.delay_ns = (uint64_t)delay_us * 1000;
    sim_settings.peer_access = peer_access;
    sim_settings.mps = mps;
    sim_settings.ipc = ipc;
    sim_settings.trace = trace;
    sim_settings.launch_blocking = launch_blocking;
    return choose_visible((int)cards);
}
