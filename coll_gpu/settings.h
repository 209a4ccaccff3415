/*
 * The user's settings, and parsers for them. They are set before the engine starts.
 */
#ifndef COLL_GPU_SETTINGS_H
#define COLL_GPU_SETTINGS_H

#include "coll_gpu/call/collective.h"
#include "coll_gpu/cuda/policy.h"

#include <stdint.h>

typedef struct coll_gpu_settings {
    bool report;
    coll_gpu_strategy_t strategy;
    uint64_t small_max[COLL_GPU_COLLECTIVE_COUNT];
    uint64_t bank_bytes;
    uint64_t host_bank_bytes;
    int slots;
} coll_gpu_settings_t;

extern coll_gpu_settings_t coll_gpu_settings;

const char *coll_gpu_strategy_name(coll_gpu_strategy_t strategy);

/* The parsers ignore letter case and outer blanks, and return false for text they do not know. */
bool coll_gpu_parse_strategy(const char *text, coll_gpu_strategy_t *strategy);
/* 1, true, yes, on or enabled, and their opposites. */
bool coll_gpu_parse_switch(const char *text, bool *on);
/* 65536, 64k, 64 KB, 64KiB or 1.5m; every unit is a power of 1024. */
bool coll_gpu_parse_size(const char *text, uint64_t *bytes);

#endif
