/*
 * The explorer's moves. A move lets one actor make one more atomic operation, and run on up to its
 * next. What comes of it depends only on the actor's position and on the shared memory. Both are
 * known by numbers, so each move is run once and then looked up.
 */
#ifndef TESTS_PROTOCOL_MOVE_H
#define TESTS_PROTOCOL_MOVE_H

#include "world.h"

/* The position of a rank that has ended, and of an actor that the scenario lacks. */
#define ENDED 0

typedef struct move {
    uint32_t position;
    uint32_t memory;
    const char *breaks; /* a property; then the two above are unset */
    int choices;        /* that the actor had */
    access_t access;
    const char *function;
    uint64_t found; /* names the word and the value that it found there; 0 if it touched none */
} move_t;

/* Every such operation is left out, and seems to find `value`; or swaps blindly. */
typedef struct mutant {
    const char *scenario;
    const char *function;
    access_t access;
    uint64_t value;
    /*
     * If not 0, only the flags at this offset in a partition are spoilt, and seem to be set. That
     * of the partition with the rank's own number is spared, unless there is a `value`.
     */
    size_t flag;
    const char *breaks;
} mutant_t;

/* Starts afresh. The first memory is number 0, and the first position of actor `i` is `i + 1`. */
void moves_begin(const scenario_t *next, const mutant_t *mutant);
move_t move_of(uint32_t position, uint32_t memory, int choice);
/* Checks the memory in which all ranks have ended. Returns the property that is broken, or NULL. */
const char *check_end(uint32_t memory);

/* Whether the move is not known to find a value that another actor may overwrite. */
bool finds_final_value(const move_t *move, int actor);
/* Whether some such answer since the last call has proved wrong. */
bool finality_was_wrong(void);

#endif
