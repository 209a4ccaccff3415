#include "link.h"

#include <stdlib.h>
#include <string.h>

/* Reads a card's number, and the mark that must follow it. */
static bool read_card(const char **text, char mark, int *card)
{
    char *end;
    long number = strtol(*text, &end, 10);
    bool valid = end != *text && *end == mark && number >= 0 && number < SIM_MAX_DEVICES;
    *card = (int)number;
    *text = end + valid;
    return valid;
}

static bool read_kind(const char **text, sim_link_t *link)
{
    static const char *const names[] = {"nvlink", "noisy", "pcie", "lossy", "bridge", "none"};
    size_t length = strcspn(*text, ",");
    for (*link = 0; *link <= SIM_NONE; ++*link) {
        if (strlen(names[*link]) == length && !strncmp(*text, names[*link], length)) {
            *text += length + ((*text)[length] == ',');
            return true;
        }
    }
    return false;
}

bool sim_links_read(sim_links_t *links)
{
    *links = (sim_links_t){0};
    for (const char *text = getenv("CUDA_SIM_LINKS"); text && *text;) {
        int a = 0;
        int b = 0;
        sim_link_t link;
        bool is_pair = *text >= '0' && *text <= '9';
        if ((is_pair && !(read_card(&text, '-', &a) && read_card(&text, '=', &b))) ||
            !read_kind(&text, &link)) {
            return false;
        }
        for (int i = 0; i < SIM_MAX_DEVICES; i++) {
            for (int k = 0; k < SIM_MAX_DEVICES; k++) {
                if (i != k && (!is_pair || (i == a && k == b))) {
                    links->between[i][k] = links->between[k][i] = link;
                }
            }
        }
    }
    return true;
}

int sim_card_on_bus(const char *bus_id)
{
    const char *bus = strchr(bus_id, ':');
    unsigned long card = bus ? strtoul(bus + 1, NULL, 16) : SIM_MAX_DEVICES;
    return card < SIM_MAX_DEVICES ? (int)card : SIM_MAX_DEVICES;
}
