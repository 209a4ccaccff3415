/* The command line of coll-gpu-tune. */
#ifndef TUNE_OPTIONS_H
#define TUNE_OPTIONS_H

#include "../bench/options.h"

typedef struct tune_options {
    bench_list_t collectives;
    bench_list_t sizes; /* ascending */
    double seconds;     /* for the whole sweep */
    int device;         /* negative if not given */
    const char *output;
    bool force;
} tune_options_t;

/* Exits after --help, and on bad input. */
void tune_options_parse(int argc, char **argv, tune_options_t *options);

#endif
