#include "table.h"

static struct entry *place_of(const table_t *table, uint64_t hash)
{
    size_t i = hash & (table->capacity - 1);

    while (table->entry[i].hash != 0 && table->entry[i].hash != hash) {
        i = (i + 1) & (table->capacity - 1);
    }
    return &table->entry[i];
}

static void grow(table_t *table)
{
    table_t old = *table;

    table->capacity = coll_gpu_max(1024, 2 * old.capacity);
    table->entry = must_have(calloc(table->capacity, sizeof *table->entry));
    for (size_t i = 0; i < old.capacity; i++) {
        if (old.entry[i].hash != 0) {
            *place_of(table, old.entry[i].hash) = old.entry[i];
        }
    }
    free(old.entry);
}

uint32_t *table_find(table_t *table, uint64_t hash)
{
    if (2 * table->count >= table->capacity) {
        grow(table);
    }
    hash += hash == 0;

    struct entry *entry = place_of(table, hash);
    table->count += entry->hash == 0;
    entry->hash = hash;
    return &entry->value;
}

void table_clear(table_t *table)
{
    free(table->entry);
    *table = (table_t){0};
}
