#include "search.h"

#include "tests/unit/expect.h"

#include <string.h>

static const char *sought; /* NULL for any */
static const char *found;
static table_t states;

void give_up(const char *why)
{
    fail(__FILE__, __LINE__, why);
}

uint64_t hash_of(const void *object, size_t bytes)
{
    uint64_t hash = 0;

    for (size_t at = 0; at < bytes; at += sizeof hash) {
        uint64_t word = 0;

        memcpy(&word, (const char *)object + at, coll_gpu_min(sizeof word, bytes - at));
        hash = random_at(hash ^ word, 0);
    }
    return hash;
}

bool holds(bool condition, const char *otherwise)
{
    if (!condition && (sought == NULL || strcmp(sought, otherwise) == 0)) {
        found = otherwise;
    }
    return condition;
}

bool is_new(const void *state, size_t bytes)
{
    return (*table_find(&states, hash_of(state, bytes)))++ == 0;
}

bool has_found(void)
{
    return found != NULL;
}

static bool search_with(bool (*explore)(int mutation), mutant_t mutant)
{
    sought = mutant.breaks;
    found = NULL;
    table_clear(&states);
    return explore(mutant.mutation);
}

void search(const char *name, bool (*explore)(int mutation), const mutant_t *mutants)
{
    CASE("%s", name);
    bool got_through = search_with(explore, (mutant_t){0});
    printf("%s: %s in %zu states\n", name, found != NULL ? found : "all is well", states.count);
    EXPECT(found == NULL && got_through);

    for (const mutant_t *mutant = mutants; mutant->name != NULL; mutant++) {
        CASE("%s, with %s", name, mutant->name);
        search_with(explore, *mutant);
        EXPECT(found != NULL);
        printf("    with %s: %s, after %zu states\n", mutant->name, found, states.count);
    }
}
