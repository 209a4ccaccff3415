#include "mca/parsing.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

void mca_coll_gpu_list_words(const mca_coll_gpu_parameter_t *parameter, char list[LONGEST_LIST])
{
    coll_gpu_choices_t choices = parameter->choices;
    int length =
        sprintf(list, "%s", parameter->kind == PER_BIN && choices.count == 0 ? "1, 0" : "");

    for (int i = 0; i < choices.count; i++) {
        length += snprintf(list + length, LONGEST_LIST - (size_t)length, "%s%s", i > 0 ? ", " : "",
                           choices.names != NULL ? choices.names[i] : choices.algorithms[i].name);
    }
}

static bool parse_within(const char *text, uint64_t least, uint64_t most, uint64_t *value)
{
    return coll_gpu_parse_size(text, value) && least <= *value && *value <= most;
}

static bool parse_priority(const char *text, int *priority)
{
    uint64_t size = 0;

    text += strspn(text, " \t");
    bool good = parse_within(text + (*text == '-'), 0, *text == '-' ? INT_MAX : 100, &size);
    *priority = *text == '-' ? -(int)size : (int)size;
    return good;
}

static bool parse(const mca_coll_gpu_parameter_t *parameter, const char *text, void *field)
{
    coll_gpu_choices_t choices = parameter->choices;

    switch (parameter->kind) {
    case SIZE:
        *(uint64_t *)field = COLL_GPU_AUTOMATIC;
        return (parameter->automatic &&
                coll_gpu_parse_name(text, &(const char *){"auto"}, 1) == 0) ||
               parse_within(text, parameter->least, parameter->most, field);
    case BUDGET:
        return coll_gpu_parse_budget(text, field);
    case DURATION:
        return coll_gpu_parse_duration(text, field);
    case SWITCH:
        return coll_gpu_parse_switch(text, field);
    case NAME:
        *(uint8_t *)field = (uint8_t)coll_gpu_parse_name(text, choices.names, choices.count);
        return *(uint8_t *)field < choices.count;
    case PRIORITY:
        return parse_priority(text, field);
    case TOPOLOGY:
        return coll_gpu_parse_topology(text, 0, &(coll_gpu_placement_t){0}, field);
    default:
        return coll_gpu_parse_bins(text, choices, field);
    }
}

bool mca_coll_gpu_parse(const mca_coll_gpu_parameter_t *parameter, void *field)
{
    const char *text = or_empty(parameter->text);
    char words[LONGEST_LIST];
    char wanted[2 * LONGEST_LIST];

    if (parse(parameter, text, field)) {
        return true;
    }
    mca_coll_gpu_list_words(parameter, words);
    snprintf(wanted, sizeof wanted, "one of %s%s; or to two of them, as SMALL,LARGE",
             parameter->choices.algorithms != NULL ? "auto, " : "", words);
    fprintf(stderr, "coll/gpu: coll_gpu_%s is \"%s\". Set it%s to %s.\n", parameter->name, text,
            strpbrk(text, "\"'") != NULL ? ", without quotes," : "",
            parameter->wanted != NULL ? parameter->wanted : wanted);
    return false;
}
