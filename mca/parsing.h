/*
 * The kinds of value that an MCA parameter can have, and how its text becomes one. parameters.c has
 * the parameters themselves, and is the only user. Nothing here keeps any state.
 */
#ifndef MCA_COLL_GPU_PARSING_H
#define MCA_COLL_GPU_PARSING_H

#include "coll_gpu/settings.h"

#define LONGEST_LIST 512

typedef enum mca_coll_gpu_kind {
    SIZE,
    BUDGET,
    DURATION,
    TOPOLOGY,
    SWITCH,
    NAME,
    PRIORITY,
    PER_BIN
} mca_coll_gpu_kind_t;

/* Most set a field of the engine's settings. */
typedef struct mca_coll_gpu_parameter {
    char name[48];
    char *text; /* the default, and once it is registered the value */
    mca_coll_gpu_kind_t kind;
    size_t offset; /* of its field */
    size_t bytes;
    bool writable; /* through MPI_T, for the communicators that are made afterwards */
    const char *help;

    uint64_t least, most; /* of a size */
    bool automatic;       /* it may also be auto, for COLL_GPU_AUTOMATIC */
    const char *wanted;   /* in words, unless it has a value for each bin */
    coll_gpu_choices_t choices;
    const struct mca_base_var_t *variable; /* once it is registered */
} mca_coll_gpu_parameter_t;

/* Open MPI may give NULL for an empty value. */
static inline const char *or_empty(const char *text)
{
    return text != NULL ? text : "";
}

/* The words that a parameter takes, with commas between. */
void mca_coll_gpu_list_words(const mca_coll_gpu_parameter_t *parameter, char list[LONGEST_LIST]);

/* For bad text it tells the user what is wanted, and returns false. It may have written by then. */
bool mca_coll_gpu_parse(const mca_coll_gpu_parameter_t *parameter, void *field);

#endif
