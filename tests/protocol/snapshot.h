/*
 * Snapshots of some memory. Equal contents get the same number. Each is stored as the words in
 * which it differs from snapshot 0.
 */
#ifndef TESTS_PROTOCOL_SNAPSHOT_H
#define TESTS_PROTOCOL_SNAPSHOT_H

#include "table.h"

enum {
    MOST_AREAS = 64,
    MOST_WORDS = 1 << 19
};

typedef struct change {
    size_t index;
    uint64_t value;
} change_t;

typedef struct space {
    struct {
        uint64_t *start;
        size_t words;
    } area[MOST_AREAS];
    int areas;
    size_t words;
    uint64_t first[MOST_WORDS]; /* snapshot 0, with the areas in a row */
    uint64_t image[MOST_WORDS]; /* the same of the one that was loaded or saved last */
    uint32_t number;            /* of that */

    ARRAY(change_t) changes;
    ARRAY(size_t) ends; /* of each snapshot's changes */
    table_t numbers;
} space_t;

void space_clear(space_t *space);
/* All snapshots so far are taken to have what is in the area now. A signal handler may call this.
 */
void space_add(space_t *space, void *start, size_t bytes);
/* Takes snapshot 0. */
void space_begin(space_t *space);

void space_load(space_t *space, uint32_t number);
/* Tells `overwritten`, unless that is NULL, of each word that has changed since the load. */
uint32_t space_save(space_t *space, void (*overwritten)(const uint64_t *word, uint64_t value));

#endif
