#include "coll_gpu/settings.h"

#include "coll_gpu/util.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#define LONGEST_WORD 80

coll_gpu_placement_t coll_gpu_placement;

#define X(constant, name) #name,
const char *const coll_gpu_strategy_names[] = {COLL_GPU_STRATEGIES(X) "-"};
const char *const coll_gpu_mapping_names[] = {COLL_GPU_GRID_MAPPINGS(X) "-"};
#undef X

static const char *skip_blanks(const char *text)
{
    while (isspace((unsigned char)*text)) {
        text++;
    }
    return text;
}

/* Whether the text is just the word, which is in lower case. A hyphen may stand for `_`. */
static bool spells(const char *text, const char *word)
{
    for (text = skip_blanks(text); *word != '\0'; text++, word++) {
        if ((*text == '-' ? '_' : tolower((unsigned char)*text)) != *word) {
            return false;
        }
    }
    return *skip_blanks(text) == '\0';
}

/* strtod would follow the program's locale, and take "nan" and "-1". */
static const char *parse_decimal(const char *text, double *value)
{
    double place = 1;

    for (*value = 0; isdigit((unsigned char)*text); text++) {
        *value = *value * 10 + (*text - '0');
    }
    if (*text == '.') {
        for (text++; isdigit((unsigned char)*text); text++) {
            place *= 10;
            *value = *value * 10 + (*text - '0');
        }
    }
    *value /= place;
    return text;
}

bool coll_gpu_parse_size(const char *text, uint64_t *bytes)
{
    static const char units[] = "kmgt";
    double value = 0;

    text = skip_blanks(text);
    if (!isdigit((unsigned char)text[*text == '.'])) {
        return false;
    }
    text = skip_blanks(parse_decimal(text, &value));

    const char *unit = memchr(units, tolower((unsigned char)*text), sizeof units - 1);
    if (unit != NULL) {
        value *= (double)(UINT64_C(1024) << (10 * (unit - units)));
        text += tolower((unsigned char)text[1]) == 'i' ? 2 : 1;
    }
    if (!(spells(text, "") || spells(text, "b")) || !(value < 0x1p63) ||
        (unit == NULL && value != (double)(uint64_t)value)) {
        return false;
    }
    *bytes = (uint64_t)value;
    return true;
}

bool coll_gpu_parse_handle(const char *text, uint64_t *handle)
{
    char *end = NULL;

    text = skip_blanks(text);
    errno = 0;
    *handle = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    return (isdigit((unsigned char)*text) && errno == 0 && *skip_blanks(end) == '\0') ||
           spells(text, "(nil)"); /* what %p makes of the default stream */
}

bool coll_gpu_parse_switch(const char *text, bool *on)
{
    static const char *const words[] = {"0",   "1",   "false", "true",     "no",
                                        "yes", "off", "on",    "disabled", "enabled"};
    int row = coll_gpu_parse_name(text, words, COLL_GPU_LENGTH(words));

    if (row >= 0) {
        *on = row % 2 == 1;
    }
    return row >= 0;
}

bool coll_gpu_parse_budget(const char *text, uint64_t *bytes)
{
    bool on = true;

    if (!spells(text, "auto") && !coll_gpu_parse_switch(text, &on)) {
        return coll_gpu_parse_size(text, bytes);
    }
    *bytes = on ? COLL_GPU_AUTOMATIC : 0;
    return true;
}

bool coll_gpu_parse_duration(const char *text, uint64_t *nanoseconds)
{
    static const struct {
        const char *name;
        double nanoseconds;
    } units[] = {{"", 1e9},   {"s", 1e9},    {"sec", 1e9}, {"ms", 1e6},
                 {"m", 60e9}, {"min", 60e9}, {"h", 3600e9}};
    double value = 0;
    bool on = true;

    text = skip_blanks(text);
    if (!isdigit((unsigned char)text[*text == '.'])) {
        *nanoseconds = 0;
        return coll_gpu_parse_switch(text, &on) && !on;
    }
    text = parse_decimal(text, &value);
    for (size_t i = 0; i < COLL_GPU_LENGTH(units); i++) {
        if (spells(text, units[i].name) && value * units[i].nanoseconds < 0x1p62) {
            *nanoseconds = (uint64_t)(value * units[i].nanoseconds);
            return true;
        }
    }
    return false;
}

int coll_gpu_parse_name(const char *text, const char *const *names, int count)
{
    int row = count - 1;

    while (row >= 0 && !spells(text, names[row])) {
        row--;
    }
    return row;
}

static int default_of(const coll_gpu_algorithm_t *algorithms, coll_gpu_bin_t bin)
{
    int row = 0;

    while (algorithms[row].bin != bin && algorithms[row + 1].name != NULL) {
        row++;
    }
    return row;
}

/* Returns the row, or -1. A variant that the bin lacks leaves it at its default. */
static int find_algorithm(const char *word, const coll_gpu_algorithm_t *algorithms,
                          coll_gpu_bin_t bin)
{
    bool means_default = spells(word, "auto");

    if (spells(word, "small") || spells(word, "large")) {
        return default_of(algorithms, spells(word, "small") ? COLL_GPU_SMALL : COLL_GPU_LARGE);
    }
    for (int row = 0; algorithms[row].name != NULL; row++) {
        const char *variant = strchr(algorithms[row].name, '_');
        bool is_variant = variant != NULL && spells(word, variant + 1);

        if (spells(word, algorithms[row].name) || (is_variant && algorithms[row].bin == bin)) {
            return row;
        }
        means_default |= is_variant;
    }
    return means_default ? default_of(algorithms, bin) : -1;
}

static int choose(const char *word, coll_gpu_choices_t choices, coll_gpu_bin_t bin)
{
    bool on = false;

    if (choices.algorithms != NULL) {
        return find_algorithm(word, choices.algorithms, bin);
    }
    if (choices.names != NULL) {
        return coll_gpu_parse_name(word, choices.names, choices.count);
    }
    return coll_gpu_parse_switch(word, &on) ? on : -1;
}

bool coll_gpu_parse_bins(const char *text, coll_gpu_choices_t choices, uint8_t row[COLL_GPU_BINS])
{
    char small[LONGEST_WORD];
    size_t length = strcspn(text, ",");

    snprintf(small, sizeof small, "%.*s", (int)length, text);
    int found[] = {choose(small, choices, COLL_GPU_SMALL),
                   choose(text[length] == ',' ? text + length + 1 : text, choices, COLL_GPU_LARGE)};
    row[COLL_GPU_SMALL] = (uint8_t)found[0];
    row[COLL_GPU_LARGE] = (uint8_t)found[1];
    return length < sizeof small && found[0] >= 0 && found[1] >= 0;
}

/* Returns what follows the number and its blanks, or NULL. */
static const char *parse_index(const char *text, uint32_t *index)
{
    char *end = NULL;

    text = skip_blanks(text);
    unsigned long value = strtoul(text, &end, 10);
    *index = (uint32_t)value;
    return isdigit((unsigned char)*text) && value <= UINT16_MAX ? skip_blanks(end) : NULL;
}

bool coll_gpu_parse_topology(const char *text, int rank, coll_gpu_placement_t *own, uint64_t *hash)
{
    int entries = 1;

    *own = (coll_gpu_placement_t){0};
    *hash = 0;
    if (spells(text, "")) {
        return true;
    }
    for (const char *c = text; *c != '\0'; c++) {
        entries += *c == ',';
    }
    for (int i = 0; i < entries; i++, text++) {
        coll_gpu_placement_t entry = {0};

        text = parse_index(text, &entry.node);
        if (text != NULL && *text == ':') {
            text = parse_index(text + 1, &entry.gpu);
        }
        if (text == NULL || *text != (i + 1 < entries ? ',' : '\0')) {
            return false;
        }
        *own = i == rank % entries ? entry : *own;
        *hash = coll_gpu_hash(&entry, sizeof entry, *hash);
    }
    return true;
}
