#include "coll_gpu/settings.h"

#include "coll_gpu/util.h"

#include <ctype.h>
#include <string.h>

coll_gpu_settings_t coll_gpu_settings;

const char *coll_gpu_strategy_name(coll_gpu_strategy_t strategy)
{
#define X(constant, name) #name,
    static const char *const names[] = {COLL_GPU_STRATEGIES(X) "-"};
#undef X
    return names[strategy];
}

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

bool coll_gpu_parse_strategy(const char *text, coll_gpu_strategy_t *strategy)
{
    for (*strategy = 0; *strategy < COLL_GPU_NO_STRATEGY; ++*strategy) {
        if (spells(text, coll_gpu_strategy_name(*strategy))) {
            return true;
        }
    }
    return false;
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

bool coll_gpu_parse_switch(const char *text, bool *on)
{
    static const char *const words[] = {"0",   "1",   "false", "true",     "no",
                                        "yes", "off", "on",    "disabled", "enabled"};

    for (size_t i = 0; i < COLL_GPU_LENGTH(words); i++) {
        if (spells(text, words[i])) {
            *on = i % 2 == 1;
            return true;
        }
    }
    return false;
}
