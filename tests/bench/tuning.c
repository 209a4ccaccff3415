/* The tuner's decision rule on made-up samples, and the comments of its file. */
#include "tests/unit/expect.h"
#include "tools/bench/fail.h"
#include "tools/tune/decide.h"
#include "tools/tune/output.h"

#include <stdlib.h>
#include <string.h>

const char bench_program[] = "tuning";

static const tune_samples_t steady = {{10, 10, 10, 10, 10, 10}};

static bool beats(tune_samples_t challenger, tune_samples_t incumbent)
{
    return tune_wins(tune_margin(&incumbent, &challenger));
}

static void test_margins(void)
{
    EXPECT(!beats(steady, steady));
    EXPECT(beats((tune_samples_t){{9, 9.1, 8.9, 9, 9.1, 9}}, steady));
    EXPECT(!beats((tune_samples_t){{11, 11, 11, 11, 11, 11}}, steady));
    /* Steady, but too slight. */
    EXPECT(!beats((tune_samples_t){{9.95, 9.95, 9.95, 9.95, 9.95, 9.95}}, steady));
    /* A tenth quicker in the mean, but within the scatter. */
    EXPECT(!beats((tune_samples_t){{7, 11, 8, 10.5, 7.5, 10}}, steady));
    /* The incumbent was disturbed once. */
    EXPECT(!beats(steady, (tune_samples_t){{10, 10, 100, 10, 10, 10}}));
    /* The machine slows down for both. */
    EXPECT(beats((tune_samples_t){{9, 18, 27, 36, 45, 54}},
                 (tune_samples_t){{10, 20, 30, 40, 50, 60}}));
}

static void test_sure_gain_beats_larger_unsure_one(void)
{
    const tune_samples_t field[] = {
        steady, {{12, 12, 12, 12, 12, 12}}, {{3, 12, 4, 11, 3, 12}}, {{9, 9, 9, 9, 9, 9}}};
    EXPECT(tune_best_challenger(field, 4) == 3);
}

/* Times that scatter evenly over a tenth of their mean. */
static tune_samples_t scattered(double mean, unsigned short state[3])
{
    tune_samples_t samples;
    for (int round = 0; round < TUNE_ROUNDS; round++) {
        samples.seconds[round] = mean * (0.95 + 0.1 * erand48(state));
    }
    return samples;
}

/* In how many of 1000 contests the first of eight challengers, or any other, is confirmed. */
static int count_wins(double first_mean)
{
    enum {
        FIELD = 9
    };
    unsigned short state[3] = {1, 2, 3};
    int wins = 0;
    for (int contest = 0; contest < 1000; contest++) {
        tune_samples_t field[FIELD];
        for (int i = 0; i < FIELD; i++) {
            field[i] = scattered(i == 1 ? first_mean : 1, state);
        }
        size_t best = tune_best_challenger(field, FIELD);
        tune_samples_t again = scattered(best == 1 ? first_mean : 1, state);
        wins += beats(field[best], field[0]) && beats(again, scattered(1, state));
    }
    return wins;
}

static void test_chance(void)
{
    EXPECT(count_wins(1) <= 2);
    EXPECT(count_wins(0.85) >= 990);
}

static void test_comment_is_one_line(void)
{
    char text[128] = "";
    FILE *page = fmemopen(text, sizeof text, "w");
    tune_output_comment(page, "GPU: %s", "a\ncoll = b\r%s");
    fclose(page);
    EXPECT(strcmp(text, "# GPU: a coll = b %s\n") == 0);
}

int main(void)
{
    test_margins();
    test_sure_gain_beats_larger_unsure_one();
    test_chance();
    test_comment_is_one_line();
    return 0;
}
