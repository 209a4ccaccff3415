#include "coll_gpu/plan/layout.h"

#include "coll_gpu/util.h"

/* One level is kept free for the count. */
#define MAX_TYPE_LEVELS (COLL_GPU_MAX_LEVELS - 1)

typedef struct builder {
    coll_gpu_layout_t *layout;
    size_t capacity;
    bool failed;
} builder_t;

static int64_t follow_levels(const coll_gpu_pattern_t *pattern, uint64_t index)
{
    int64_t distance = (int64_t)index;

    for (int l = 0; l < pattern->levels; l++) {
        distance += (int64_t)(index / pattern->level[l].size) * pattern->level[l].gap;
    }
    return distance;
}

static bool ends_a_unit(const coll_gpu_pattern_t *pattern, uint64_t index)
{
    return pattern->levels == 0 || index % pattern->level[pattern->levels - 1].size == 0;
}

/* Each byte that the levels so far misplace opens a new level; the earlier bytes stay right. */
static bool fit_piece(void *visitor, int64_t displacement, uint64_t bytes)
{
    builder_t *builder = visitor;
    coll_gpu_layout_t *layout = builder->layout;
    coll_gpu_pattern_t *pattern = &layout->pattern;

    if (layout->size == 0) {
        layout->origin = displacement;
    }
    while (bytes > 0) {
        uint64_t step = bytes;
        int64_t gap = displacement - layout->origin - follow_levels(pattern, layout->size);

        if (gap != 0 && layout->size > 0) {
            if (pattern->levels == MAX_TYPE_LEVELS || !ends_a_unit(pattern, layout->size)) {
                builder->failed = true;
                return false;
            }
            pattern->level[pattern->levels++] = (coll_gpu_level_t){layout->size, gap};
        }
        if (pattern->levels > 0) {
            uint64_t unit = pattern->level[0].size;
            step = coll_gpu_min(bytes, unit - layout->size % unit);
        }
        layout->size += step;
        displacement += (int64_t)step;
        bytes -= step;
    }
    return true;
}

static bool list_piece(void *visitor, int64_t displacement, uint64_t bytes)
{
    builder_t *builder = visitor;
    coll_gpu_table_t *table = builder->layout->pattern.table;
    int64_t shift = displacement - builder->layout->origin - (int64_t)table->size;

    if (table->count == 0 || table->runs[table->count - 1].shift != shift) {
        coll_gpu_run_t *runs =
            coll_gpu_grow(table->runs, table->count, sizeof *runs, &builder->capacity);
        if (runs == NULL) {
            builder->failed = true;
            return false;
        }
        runs[table->count++] = (coll_gpu_run_t){table->size, shift};
        table->runs = runs;
        table->alignment |= table->size | (uint64_t)shift;
    }
    table->size += bytes;
    return true;
}

static bool build_table(coll_gpu_walk_fn *walk, void *type, coll_gpu_layout_t *layout)
{
    builder_t builder = {.layout = layout};
    coll_gpu_table_t *table = calloc(1, sizeof *table);

    if (table == NULL) {
        return false;
    }
    layout->pattern = (coll_gpu_pattern_t){.table = table};
    walk(type, list_piece, &builder);
    table->alignment |= table->size;
    layout->size = table->size;
    return !builder.failed;
}

coll_gpu_layout_t *coll_gpu_layout_create(coll_gpu_walk_fn *walk, void *type)
{
    coll_gpu_layout_t *layout = calloc(1, sizeof *layout);
    builder_t builder = {.layout = layout};

    if (layout == NULL) {
        return NULL;
    }
    walk(type, fit_piece, &builder);
    bool regular = !builder.failed && ends_a_unit(&layout->pattern, layout->size);
    if (!regular && !build_table(walk, type, layout)) {
        coll_gpu_layout_destroy(layout);
        return NULL;
    }
    return layout;
}

void coll_gpu_layout_destroy(coll_gpu_layout_t *layout)
{
    if (layout->pattern.table != NULL) {
        free(layout->pattern.table->runs);
        free(layout->pattern.table);
    }
    free(layout);
}

void coll_gpu_layout_repeat(const coll_gpu_layout_t *layout, size_t count, int64_t extent,
                            coll_gpu_pattern_t *pattern)
{
    int64_t gap = extent - follow_levels(&layout->pattern, layout->size);

    *pattern = layout->pattern;
    if (pattern->table != NULL || (count > 1 && gap != 0)) {
        pattern->level[pattern->levels++] = (coll_gpu_level_t){layout->size, gap};
    }
    if (pattern->table != NULL) {
        pattern->run_count = pattern->table->count;
        pattern->run_alignment = pattern->table->alignment;
    }
}

static size_t find_run(const coll_gpu_table_t *table, uint64_t index)
{
    size_t low = 0;

    for (size_t high = table->count; high - low > 1;) {
        size_t middle = (low + high) / 2;
        if (table->runs[middle].start <= index) {
            low = middle;
        } else {
            high = middle;
        }
    }
    return low;
}

int64_t coll_gpu_pattern_locate(const coll_gpu_pattern_t *pattern, uint64_t index, uint64_t *bytes)
{
    const coll_gpu_table_t *table = pattern->table;
    int64_t distance = follow_levels(pattern, index);

    if (pattern->levels > 0) {
        uint64_t end = pattern->level[0].size;
        uint64_t within = index % end;

        if (table != NULL) {
            size_t run = find_run(table, within);
            distance += table->runs[run].shift;
            end = run + 1 < table->count ? table->runs[run + 1].start : end;
        }
        *bytes = coll_gpu_min(*bytes, end - within);
    }
    return distance;
}
