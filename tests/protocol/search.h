/*
 * A search through all states of three ranks' kernels, for one in which a property does not hold.
 */
#ifndef TESTS_PROTOCOL_SEARCH_H
#define TESTS_PROTOCOL_SEARCH_H

#include "table.h"

#define RACE "two ranks race for a word"
#define WRONG "a result is wrong"

/* Mutation 0 is none. */
typedef struct mutant {
    int mutation;
    const char *name;
    const char *breaks;
} mutant_t;

/* clang-format off */
#define MUTANT(name, breaks) {name, #name, breaks}
/* clang-format on */

uint64_t hash_of(const void *object, size_t bytes);

/* Returns the condition. A property that is not being sought only ends the path that breaks it. */
bool holds(bool condition, const char *otherwise);

/* Whether the search has not had this state before. It has no padding. */
bool is_new(const void *state, size_t bytes);
bool has_found(void);

/*
 * Expects all properties to hold in `explore`, and each mutant to break its own. The list ends with
 * a row of zeros. `explore` returns whether the paths have got to where they should.
 */
void search(const char *name, bool (*explore)(int mutation), const mutant_t *mutants);

#endif
