/*
 * The parsers of the settings, on what people type.
 */
#include "coll_gpu/settings.h"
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

static void test_strategies(void)
{
    static const struct {
        const char *text;
        const char *name;
        coll_gpu_strategy_t strategy;
    } good[] = {
        {"direct", "direct", COLL_GPU_DIRECT},
        {"DIRECT", "direct", COLL_GPU_DIRECT},
        {"single_elected", "single_elected", COLL_GPU_SINGLE_ELECTED},
        {"Single-Elected", "single_elected", COLL_GPU_SINGLE_ELECTED},
        {" engine\n", "engine", COLL_GPU_ENGINE},
    };
    static const char *const bad[] = {"", "-", "0", "dir", "directly", "single", "direct,engine"};
    coll_gpu_strategy_t strategy = COLL_GPU_NO_STRATEGY;

    for (size_t i = 0; i < COLL_GPU_LENGTH(good); i++) {
        CASE("strategy \"%s\"", good[i].text);
        EXPECT(coll_gpu_parse_strategy(good[i].text, &strategy) && strategy == good[i].strategy);
        EXPECT(strcmp(coll_gpu_strategy_name(strategy), good[i].name) == 0);
    }
    for (size_t i = 0; i < COLL_GPU_LENGTH(bad); i++) {
        CASE("strategy \"%s\"", bad[i]);
        EXPECT(!coll_gpu_parse_strategy(bad[i], &strategy));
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

int main(void)
{
    test_sizes();
    test_strategies();
    test_switches();
    return EXIT_SUCCESS;
}
