/* The command line of coll-gpu-bench and coll-gpu-limit. */
#ifndef BENCH_OPTIONS_H
#define BENCH_OPTIONS_H

#include "point.h"

enum {
    BENCH_MAX_LIST = 64
};

typedef enum bench_tool {
    BENCH_TOOL_MPI,
    BENCH_TOOL_LIMIT
} bench_tool_t;

typedef struct bench_list {
    size_t values[BENCH_MAX_LIST];
    size_t count;
} bench_list_t;

/* What a point has by name. In a product of lists, the first changes most often. */
typedef enum bench_axis {
    BENCH_AXIS_FORM,
    BENCH_AXIS_LAYOUT,
    BENCH_AXIS_TYPE,
    BENCH_AXIS_OP,
    BENCH_AXIS_COMMUNICATOR,
    BENCH_AXIS_COLLECTIVE,
    BENCH_AXIS_LOOP,
    BENCH_AXIS_MEMORY,
    BENCH_AXES
} bench_axis_t;

typedef struct bench_options {
    bench_list_t names[BENCH_AXES], sizes, varied;
    const char *points; /* a file, in place of the lists */
    const char *nccl;   /* a library */
    int seed;
    double budget; /* seconds a point */
    int device;    /* negative if not given */
    int ranks;     /* of the limit */
    size_t arena_bytes;
    bool csv;
    bool stream_sync;
    bool first_call;
} bench_options_t;

extern const bench_list_t bench_default_collectives;

/* A size as people type it; negative if the text is none. */
double bench_parse_bytes(const char *text);

/* Whether the word is a name on the axis. If so, gives its value. */
bool bench_find_name(bench_axis_t axis, const char *word, size_t *value);

/* One option's value, for a tool with a command line of its own. Each exits on bad input. */
size_t bench_parse_size(const char *option, const char *text);
void bench_parse_sizes(char *text, bench_list_t *list);
double bench_parse_time(const char *text);
int bench_parse_integer(const char *option, const char *text, int least);
void bench_parse_collectives(char *text, bench_list_t *list);

/* For the tools that have none. Exits if no collective is left. */
void bench_drop_neighborhoods(bench_list_t *collectives);

/* Known before MPI_Init, which must find a context for UCX and UCC to enable their CUDA parts. */
int bench_rank_on_node(void);

/* For a result of getopt_long that the tool leaves: 'v' for --version, or else a bad option. */
_Noreturn void bench_end_on_option(int letter);
/* Exits if getopt_long has left an argument. */
void bench_refuse_operands(int argc, char **argv);

/* Exits after --help, and on bad input. */
void bench_options_parse(bench_tool_t tool, int argc, char **argv, bench_options_t *options);

#endif
