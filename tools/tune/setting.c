#include "setting.h"

#include "../bench/fail.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

static const char *const bin_names[TUNE_BINS] = {"small", "large"};

void tune_parameter_find(bench_collective_t collective, const char *name,
                         bench_parameter_t *parameter)
{
    if (!bench_parameter_find(collective, name, parameter)) {
        bench_fail(BENCH_EXIT_FAILED, "this coll/gpu has no parameter %s for %s", name,
                   bench_shapes[collective].name);
    }
}

/* The strategies that duplicate are yardsticks, and extra_topo is for types that we do not time. */
static bool may_choose(const tune_setting_t *setting, tune_bin_t bin, const char *name)
{
    if (setting->kind == BENCH_ALGORITHM) {
        return strncmp(name, bin_names[bin], strlen(bin_names[bin])) == 0 &&
               !strstr(name, "extra_topo");
    }
    return strcmp(name, "dummy") != 0 && !strstr(name, "duplicated");
}

/* Whether the parameter's value at the start gave the bin this name. */
static bool stood(const tune_setting_t *setting, tune_bin_t bin, const char *name)
{
    const char *text = setting->parameter.initial, *comma = strchr(text, ',');
    text = bin == TUNE_LARGE && comma ? comma + 1 : text;
    text += strspn(text, " \t");
    return strcspn(text, ", \t") == strlen(name) && strncasecmp(text, name, strlen(name)) == 0;
}

void tune_setting_open(bench_choice_t kind, bench_collective_t collective, tune_setting_t *setting)
{
    *setting = (tune_setting_t){.kind = kind};
    const bench_parameter_t *parameter = &setting->parameter;
    tune_parameter_find(collective, bench_choice_names[kind], &setting->parameter);
    for (tune_bin_t bin = 0; bin < TUNE_BINS; bin++) {
        /* The help text names each default before its rivals. */
        char *chosen = setting->chosen[bin];
        for (size_t i = 0; i < parameter->name_count; i++) {
            const char *name = parameter->names[i];
            if (may_choose(setting, bin, name) && (!*chosen || stood(setting, bin, name))) {
                memcpy(chosen, name, BENCH_MAX_NAME);
            }
        }
        if (!*chosen) {
            bench_fail(BENCH_EXIT_FAILED, "%s offers no choice for %s calls", parameter->name,
                       bin_names[bin]);
        }
    }
    char value[BENCH_MAX_VALUE];
    tune_setting_value(setting, value);
    bench_parameter_write(parameter, value);
}

static void join(const char *small, const char *large, char value[BENCH_MAX_VALUE])
{
    bool same = strcmp(small, large) == 0;
    snprintf(value, BENCH_MAX_VALUE, "%s%s%s", small, same ? "" : ",", same ? "" : large);
}

void tune_setting_value(const tune_setting_t *setting, char value[BENCH_MAX_VALUE])
{
    join(setting->chosen[TUNE_SMALL], setting->chosen[TUNE_LARGE], value);
}

static void add_choice(const tune_setting_t *setting, tune_bin_t bin, const char *name,
                       tune_contest_t *contest)
{
    memcpy(contest->names[contest->choices], name, BENCH_MAX_NAME);
    join(bin == TUNE_SMALL ? name : setting->chosen[TUNE_SMALL],
         bin == TUNE_LARGE ? name : setting->chosen[TUNE_LARGE], contest->values[contest->choices]);
    contest->choices++;
}

void tune_setting_contest(const tune_setting_t *setting, tune_bin_t bin, tune_contest_t *contest)
{
    const bench_parameter_t *parameter = &setting->parameter;
    *contest = (tune_contest_t){.parameter = parameter};
    snprintf(contest->subject, sizeof contest->subject, "%s, %s calls", parameter->name,
             bin_names[bin]);
    add_choice(setting, bin, setting->chosen[bin], contest);
    for (size_t i = 0; i < parameter->name_count; i++) {
        const char *name = parameter->names[i];
        if (may_choose(setting, bin, name) && strcmp(name, setting->chosen[bin]) != 0) {
            add_choice(setting, bin, name, contest);
        }
    }
}
