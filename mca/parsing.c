#include "mca/parsing.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

void mca_coll_gpu_parameter_list_words(const mca_coll_gpu_parameter_t *parameter, char *list,
                                       size_t size)
{
    size_t length = (size_t)snprintf(list, size, "%s", parameter->kind == SWITCHES ? "1, 0" : "");

    for (int i = 0; i < parameter->name_count; i++) {
        length += (size_t)snprintf(list + length, size - length, "%s%s", i > 0 ? ", " : "",
                                   parameter->names != NULL ? parameter->names[i]
                                                            : parameter->algorithms[i].name);
    }
}

bool mca_coll_gpu_parameter_check(bool good, const char *name, const char *text, const char *wanted)
{
    if (!good) {
        fprintf(stderr, "coll/gpu: coll_gpu_%s is \"%s\". Set it%s to %s.\n", name, or_empty(text),
                strpbrk(or_empty(text), "\"'") != NULL ? ", without quotes," : "", wanted);
    }
    return good;
}

static bool parse_within(const char *text, uint64_t least, uint64_t most, uint64_t *value)
{
    return coll_gpu_parse_size(text, value) && least <= *value && *value <= most;
}

bool mca_coll_gpu_parameter_parse_priority(const char *text, int *priority)
{
    uint64_t size = 0;

    text += strspn(text, " \t");
    bool good = parse_within(text + (*text == '-'), 0, *text == '-' ? INT_MAX : 100, &size);
    *priority = *text == '-' ? -(int)size : (int)size;
    return good;
}

bool mca_coll_gpu_parameter_parse(const mca_coll_gpu_parameter_t *parameter, void *field)
{
    const char *text = or_empty(parameter->text);

    switch (parameter->kind) {
    case SIZE:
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
        *(uint8_t *)field =
            (uint8_t)coll_gpu_parse_name(text, parameter->names, parameter->name_count);
        return *(uint8_t *)field < parameter->name_count;
    case TOPOLOGY:
        return coll_gpu_parse_topology(text, 0, &(coll_gpu_placement_t){0}, field);
    case SWITCHES:
        return coll_gpu_parse_switches(text, field);
    case NAMES:
        return coll_gpu_parse_names(text, parameter->names, parameter->name_count, field);
    default:
        return coll_gpu_parse_algorithms(text, parameter->algorithms, field);
    }
}

bool mca_coll_gpu_parameter_refuse(const mca_coll_gpu_parameter_t *parameter)
{
    char words[LONGEST_LIST];
    char wanted[2 * LONGEST_LIST];

    mca_coll_gpu_parameter_list_words(parameter, words, sizeof words);
    snprintf(wanted, sizeof wanted, "one of %s%s; or to two of them, as SMALL,LARGE",
             parameter->kind == ALGORITHMS ? "auto, " : "", words);
    return mca_coll_gpu_parameter_check(false, parameter->name, parameter->text,
                                        parameter->wanted != NULL ? parameter->wanted : wanted);
}

size_t mca_coll_gpu_parameter_bytes(const mca_coll_gpu_parameter_t *parameter)
{
    if (parameter->kind < SWITCH) {
        return sizeof(uint64_t);
    }
    return parameter->kind >= SWITCHES ? COLL_GPU_BINS : 1;
}
