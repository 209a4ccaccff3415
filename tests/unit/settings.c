/*
 * The parsers of the settings, on what people type.
 */
#include "coll_gpu/settings.h"
#include "coll_gpu/call/collective.h"
#include "coll_gpu/util.h"
#include "tests/unit/expect.h"

#include <string.h>

static void test_sizes(void)
{
    static const struct {
        const char *text;
        uint64_t bytes;
    } good[] = {
        {"0", 0},
        {"0k", 0},
        {"010", 10},
        {"65536", 65536},
        {"512b", 512},
        {"512 B", 512},
        {"64k", 65536},
        {"64K", 65536},
        {"64kb", 65536},
        {"64 KB", 65536},
        {"64Ki", 65536},
        {"64KiB", 65536},
        {" 64k\t\n", 65536},
        {"0.5k", 512},
        {"1.5m", 1572864},
        {"2.MB", 2097152},
        {"4g", 4294967296},
        {"4294967297", 4294967297},
        {"1 TiB", 1099511627776},
    };
    static const char *const bad[] = {
        "",    " ",    "k",     "-1",       "-64k",
        "64x", "64kk", "64kbb", "64 bytes", "64iB",
        "6 4", "1,5m", "1.2.3", "0x100",    "1e6",
        "nan", "inf",  "1k2",   "8388608t", "18446744073709551616",
    };

    for (size_t i = 0; i < COLL_GPU_LENGTH(good); i++) {
        uint64_t bytes = 1;

        CASE("size \"%s\"", good[i].text);
        EXPECT(coll_gpu_parse_size(good[i].text, &bytes) && bytes == good[i].bytes);
    }
    for (size_t i = 0; i < COLL_GPU_LENGTH(bad); i++) {
        uint64_t bytes = 1;

        CASE("size \"%s\"", bad[i]);
        EXPECT(!coll_gpu_parse_size(bad[i], &bytes) && bytes == 1);
    }

    char endless[400] = {0};
    uint64_t bytes = 0;

    CASE("more digits than a double can hold");
    memset(endless, '9', sizeof endless - 1);
    EXPECT(!coll_gpu_parse_size(endless, &bytes));
}

static bool parse_strategies(const char *text, uint8_t *choice)
{
    return coll_gpu_parse_bins(
        text, (coll_gpu_choices_t){NULL, coll_gpu_strategy_names, COLL_GPU_NO_STRATEGY}, choice);
}

static void test_strategies(void)
{
    static const struct {
        const char *text;
        coll_gpu_strategy_t small, large;
    } good[] = {
        {"direct", COLL_GPU_DIRECT, COLL_GPU_DIRECT},
        {"DUMMY", COLL_GPU_DUMMY, COLL_GPU_DUMMY},
        {"Single-Elected", COLL_GPU_SINGLE_ELECTED, COLL_GPU_SINGLE_ELECTED},
        {" engine\n", COLL_GPU_ENGINE, COLL_GPU_ENGINE},
        {"coalesced , Engine", COLL_GPU_COALESCED, COLL_GPU_ENGINE},
    };
    static const char *const bad[] = {
        "", "-", "0", "dir", "directly", "single", "direct,", ",direct", "direct,engine,direct"};
    uint8_t choice[COLL_GPU_BINS];

    for (size_t i = 0; i < COLL_GPU_LENGTH(good); i++) {
        CASE("strategy \"%s\"", good[i].text);
        EXPECT(parse_strategies(good[i].text, choice));
        EXPECT(choice[COLL_GPU_SMALL] == good[i].small && choice[COLL_GPU_LARGE] == good[i].large);
    }
    for (size_t i = 0; i < COLL_GPU_LENGTH(bad); i++) {
        CASE("strategy \"%s\"", bad[i]);
        EXPECT(!parse_strategies(bad[i], choice));
    }
    CASE("a switch for each bin");
    EXPECT(coll_gpu_parse_bins("off,Yes", (coll_gpu_choices_t){0}, choice) &&
           !choice[COLL_GPU_SMALL] && choice[COLL_GPU_LARGE]);
}

static void test_algorithms(void)
{
    static const struct {
        const coll_gpu_collective_t *collective;
        const char *text, *small, *large; /* NULL if the text is refused */
    } cases[] = {
        {&coll_gpu_bcast, "auto", "small_known", "large_known"},
        {&coll_gpu_bcast, "Large-Unknown", "large_unknown", "large_unknown"},
        {&coll_gpu_bcast, "sequential", "small_sequential", "large_sequential"},
        {&coll_gpu_bcast, "unknown, auto", "small_unknown", "large_known"},
        {&coll_gpu_bcast, "large", "large_known", "large_known"},
        {&coll_gpu_scatter, "unknown", "small_unknown", "large"},
        {&coll_gpu_allreduce, "EXTRA_TOPO", "small_extra_topo", "large_extra_topo"},
        {&coll_gpu_allreduce, "large,small", "large", "small"},
        {&coll_gpu_scatter, "large_unknown", NULL, NULL},
        {&coll_gpu_allreduce, "topo", NULL, NULL},
        {&coll_gpu_allreduce, "known", NULL, NULL},
        {&coll_gpu_bcast, "", NULL, NULL},
    };

    for (size_t i = 0; i < COLL_GPU_LENGTH(cases); i++) {
        const coll_gpu_algorithm_t *table = cases[i].collective->algorithms;
        uint8_t choice[COLL_GPU_BINS];

        CASE("algorithm \"%s\"", cases[i].text);
        bool parsed =
            coll_gpu_parse_bins(cases[i].text, (coll_gpu_choices_t){.algorithms = table}, choice);
        EXPECT(parsed == (cases[i].small != NULL));
        EXPECT(!parsed || (strcmp(table[choice[COLL_GPU_SMALL]].name, cases[i].small) == 0 &&
                           strcmp(table[choice[COLL_GPU_LARGE]].name, cases[i].large) == 0));
    }
}

static void test_switches(void)
{
    static const char *const good[][2] = {
        {"0", "1"},    {"false", "true"},       {"False", "TRUE"}, {"no", "Yes"},
        {"OFF", "on"}, {"disabled", "enabled"}, {" 0 ", "\t1\n"},
    };
    static const char *const bad[] = {"", " ", "2", "-1", "10", "o", "onn", "none", "yes no"};

    for (size_t i = 0; i < COLL_GPU_LENGTH(good); i++) {
        for (int meant = 0; meant <= 1; meant++) {
            bool on = !meant;

            CASE("switch \"%s\"", good[i][meant]);
            EXPECT(coll_gpu_parse_switch(good[i][meant], &on) && on == meant);
        }
    }
    for (size_t i = 0; i < COLL_GPU_LENGTH(bad); i++) {
        bool on = false;

        CASE("switch \"%s\"", bad[i]);
        EXPECT(!coll_gpu_parse_switch(bad[i], &on));
    }
}

static void test_budgets_durations_and_handles(void)
{
    static const struct {
        bool (*parse)(const char *text, uint64_t *value);
        const char *text;
        uint64_t value; /* 1 if the text is bad */
    } cases[] = {{coll_gpu_parse_budget, " Auto", COLL_GPU_AUTOMATIC},
                 {coll_gpu_parse_budget, "1", COLL_GPU_AUTOMATIC},
                 {coll_gpu_parse_budget, "off", 0},
                 {coll_gpu_parse_handle, " 0X7fAb ", 0x7fab},
                 {coll_gpu_parse_handle, "010", 10},
                 {coll_gpu_parse_handle, "(nil)", 0},
                 {coll_gpu_parse_handle, "0x", 1},
                 {coll_gpu_parse_handle, "7fab", 1},
                 {coll_gpu_parse_handle, "-8", 1},
                 {coll_gpu_parse_handle, "", 1},
                 {coll_gpu_parse_handle, "0x10000000000000000", 1},
                 {coll_gpu_parse_budget, "2 KiB", 2048},
                 {coll_gpu_parse_budget, "half", 1},
                 {coll_gpu_parse_duration, "30", 30000000000},
                 {coll_gpu_parse_duration, ".5 S", 500000000},
                 {coll_gpu_parse_duration, "20ms", 20000000},
                 {coll_gpu_parse_duration, "2min\r", 120000000000},
                 {coll_gpu_parse_duration, "off", 0},
                 {coll_gpu_parse_duration, "on", 1},
                 {coll_gpu_parse_duration, "-1", 1},
                 {coll_gpu_parse_duration, "9999999h", 1}};

    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        uint64_t value = 1;

        CASE("\"%s\"", cases[i].text);
        EXPECT(cases[i].parse(cases[i].text, &value) ? value == cases[i].value && value != 1
                                                     : cases[i].value == 1);
    }
}

int main(void)
{
    test_sizes();
    test_budgets_durations_and_handles();
    test_strategies();
    test_algorithms();
    test_switches();
    return EXIT_SUCCESS;
}
