/* The rule by which one choice displaces another. Plain arithmetic, with no MPI or CUDA. */
#ifndef TUNE_DECIDE_H
#define TUNE_DECIDE_H

#include <stdbool.h>
#include <stddef.h>

enum {
    TUNE_ROUNDS = 6
};

/* A choice's time in each round. The choices of a contest take turns within a round. */
typedef struct tune_samples {
    double seconds[TUNE_ROUNDS];
} tune_samples_t;

/* Both are logarithms of a ratio of times, so 0.05 is about 5%. */
typedef struct tune_margin {
    double gain; /* negative for a loss */
    double noise;
} tune_margin_t;

/* Compares round with round, so that drift which slows both alike is no noise. */
tune_margin_t tune_margin(const tune_samples_t *incumbent, const tune_samples_t *challenger);
bool tune_wins(tune_margin_t margin);

/* The challenger whose gain most exceeds its noise. samples[0] is the incumbent's; count >= 2. */
size_t tune_best_challenger(const tune_samples_t *samples, size_t count);

#endif
