#include "snapshot.h"

#include <string.h>

#define STRIDE 32 /* words that are compared at once */

void space_clear(space_t *space)
{
    space->areas = 0;
    space->words = 0;
}

void space_add(space_t *space, void *start, size_t bytes)
{
    size_t words = bytes / sizeof(uint64_t);

    if (space->areas == MOST_AREAS || space->words + words > MOST_WORDS) {
        give_up("a snapshot is too large");
    }
    space->area[space->areas].start = start;
    space->area[space->areas++].words = words;
    memcpy(space->first + space->words, start, bytes);
    memcpy(space->image + space->words, start, bytes);
    space->words += words;
}

void space_begin(space_t *space)
{
    for (size_t i = 0, at = 0; i < (size_t)space->areas; at += space->area[i++].words) {
        memcpy(space->first + at, space->area[i].start, space->area[i].words * sizeof(uint64_t));
    }
    memcpy(space->image, space->first, space->words * sizeof(uint64_t));
    space->number = 0;
    space->changes.count = space->ends.count = 0;
    (void)APPEND(space->ends, 0);
    table_clear(&space->numbers);
}

static void set_image(space_t *space, uint32_t number, bool undoes)
{
    for (size_t i = number > 0 ? space->ends.at[number - 1] : 0; i < space->ends.at[number]; i++) {
        change_t change = space->changes.at[i];

        space->image[change.index] = undoes ? space->first[change.index] : change.value;
    }
}

void space_load(space_t *space, uint32_t number)
{
    if (number != space->number) {
        set_image(space, space->number, true);
        set_image(space, number, false);
        space->number = number;
    }
    for (size_t i = 0, at = 0; i < (size_t)space->areas; at += space->area[i++].words) {
        memcpy(space->area[i].start, space->image + at, space->area[i].words * sizeof(uint64_t));
    }
}

/* The first word from `i` on in which they differ, or `words`. */
static size_t next_difference(const uint64_t *a, const uint64_t *b, size_t i, size_t words)
{
    while (i < words && a[i] == b[i]) {
        i++;
        while (i % STRIDE == 0 && i + STRIDE <= words &&
               memcmp(a + i, b + i, STRIDE * sizeof *a) == 0) {
            i += STRIDE;
        }
    }
    return i;
}

static uint32_t number_image(space_t *space)
{
    size_t start = space->changes.count;
    uint64_t hash = 0;

    for (size_t i = 0;
         (i = next_difference(space->image, space->first, i, space->words)) < space->words; i++) {
        (void)APPEND(space->changes, (change_t){i, space->image[i]});
        hash += mix(i + 1, space->image[i]);
    }
    if (space->changes.count == start) {
        return 0;
    }
    uint32_t *number = table_find(&space->numbers, hash);
    if (*number == 0) {
        *number = APPEND(space->ends, space->changes.count);
    } else {
        space->changes.count = start;
    }
    return *number;
}

uint32_t space_save(space_t *space, void (*overwritten)(const uint64_t *word, uint64_t value))
{
    uint64_t *image = space->image;
    bool changed = false;

    for (int area = 0; area < space->areas; image += space->area[area++].words) {
        const uint64_t *now = space->area[area].start;
        size_t words = space->area[area].words;

        if (memcmp(now, image, words * sizeof *now) == 0) {
            continue;
        }
        for (size_t i = 0; (i = next_difference(now, image, i, words)) < words; i++) {
            if (overwritten != NULL) {
                overwritten(now + i, image[i]);
            }
            image[i] = now[i];
        }
        changed = true;
    }
    return space->number = changed ? number_image(space) : space->number;
}
