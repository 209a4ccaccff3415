/*
 * The user's settings, and parsers for them. A communicator keeps those that stood when it was
 * made, and its bootstrap checks that all its ranks have the same.
 */
#ifndef COLL_GPU_SETTINGS_H
#define COLL_GPU_SETTINGS_H

#include "coll_gpu/call/collective.h"

#include <stdint.h>

#define COLL_GPU_AUTOMATIC UINT64_MAX

typedef enum coll_gpu_network_memory {
    COLL_GPU_NETWORK_AUTO,
    COLL_GPU_NETWORK_DEVICE,
    COLL_GPU_NETWORK_HOST
} coll_gpu_network_memory_t;

typedef enum coll_gpu_protocol {
    COLL_GPU_PROTOCOL_AUTO,
    COLL_GPU_PROTOCOL_DIRECT,
    COLL_GPU_PROTOCOL_CONCURRENT
} coll_gpu_protocol_t;

/* A pretended node, and a pretended GPU on it. */
typedef struct coll_gpu_placement {
    uint32_t node;
    uint32_t gpu;
} coll_gpu_placement_t;

/* This process's, set before the engine starts. It changes its node's name and its GPU's. */
extern coll_gpu_placement_t coll_gpu_placement;

typedef struct coll_gpu_settings {
    uint64_t bank_bytes;
    uint64_t host_bank_bytes;
    uint64_t new_buffer_max;
    uint64_t slots; /* or COLL_GPU_AUTOMATIC */
    uint64_t fragment_bytes;
    uint64_t ipc_cache_bytes; /* or COLL_GPU_AUTOMATIC */
    uint64_t timeout_ns;      /* 0 for none */
    /* Hashes, only to compare: of the stock components that are left out, and of the placement. */
    uint64_t excluded;
    uint64_t topology;
    uint64_t small_max[COLL_GPU_COLLECTIVE_COUNT];               /* or COLL_GPU_AUTOMATIC */
    uint8_t algorithm[COLL_GPU_COLLECTIVE_COUNT][COLL_GPU_BINS]; /* a row of its table */
    uint8_t strategy[COLL_GPU_BINS];
    uint8_t mapping[COLL_GPU_BINS];
    uint8_t coalesce[COLL_GPU_BINS];
    uint8_t protocol;
    uint8_t network_memory;
    bool ipc;
    bool wait_default_stream;
    bool reproducible;
    bool verify;
    bool strict;
} coll_gpu_settings_t;

/* Each ends with "-", for none. */
extern const char *const coll_gpu_strategy_names[];
extern const char *const coll_gpu_mapping_names[];

/* The parsers ignore letter case and outer blanks, and return false for text they do not know. */

/* 1, true, yes, on or enabled, and their opposites. */
bool coll_gpu_parse_handle(const char *text, uint64_t *handle); /* decimal, or hex after 0x */
bool coll_gpu_parse_switch(const char *text, bool *on);
/* 65536, 64k, 64 KB, 64KiB or 1.5m; every unit is a power of 1024. */
bool coll_gpu_parse_size(const char *text, uint64_t *bytes);
/* A size; or a switch, which gives COLL_GPU_AUTOMATIC or 0; or `auto`. */
bool coll_gpu_parse_budget(const char *text, uint64_t *bytes);
/* 30, 2.5s, 500ms, 10m, 10min or 1h; or off, for 0. */
bool coll_gpu_parse_duration(const char *text, uint64_t *nanoseconds);

/* Returns the word's place among the names, or -1. */
int coll_gpu_parse_name(const char *text, const char *const *names, int count);
/* "NODE" or "NODE:GPU" for each rank in turn, with commas between; or nothing, for all zeros. */
bool coll_gpu_parse_topology(const char *text, int rank, coll_gpu_placement_t *own, uint64_t *hash);

/* What a word may be: an algorithm, a name, or with neither a switch. */
typedef struct coll_gpu_choices {
    const coll_gpu_algorithm_t *algorithms; /* also `auto`, or half a name, such as `unknown` */
    const char *const *names;
    int count;
} coll_gpu_choices_t;

/* One word for both bins, or one for each with a comma between. */
bool coll_gpu_parse_bins(const char *text, coll_gpu_choices_t choices, uint8_t row[COLL_GPU_BINS]);

#endif
