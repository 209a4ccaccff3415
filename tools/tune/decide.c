#include "decide.h"

#include <math.h>

/* With six rounds, a choice that is no quicker gains three standard errors once in 66 times. */
static const double STANDARD_ERRORS = 3;

/* Rounds cannot show what differs between communicators or jobs, such as where memory lies. */
static const double UNSEEN_NOISE = 0.01;

tune_margin_t tune_margin(const tune_samples_t *incumbent, const tune_samples_t *challenger)
{
    double gains[TUNE_ROUNDS], mean = 0, variance = 0;
    for (int round = 0; round < TUNE_ROUNDS; round++) {
        gains[round] = log(incumbent->seconds[round] / challenger->seconds[round]);
        mean += gains[round] / TUNE_ROUNDS;
    }
    for (int round = 0; round < TUNE_ROUNDS; round++) {
        variance += (gains[round] - mean) * (gains[round] - mean) / (TUNE_ROUNDS - 1);
    }
    return (tune_margin_t){mean, STANDARD_ERRORS * sqrt(variance / TUNE_ROUNDS) + UNSEEN_NOISE};
}

bool tune_wins(tune_margin_t margin)
{
    return margin.gain > margin.noise;
}

size_t tune_best_challenger(const tune_samples_t *samples, size_t count)
{
    size_t best = 1;
    double best_excess = -INFINITY;
    for (size_t i = 1; i < count; i++) {
        tune_margin_t margin = tune_margin(&samples[0], &samples[i]);
        if (margin.gain - margin.noise > best_excess) {
            best = i;
            best_excess = margin.gain - margin.noise;
        }
    }
    return best;
}
