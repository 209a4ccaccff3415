/*
 * The output. Each rank takes notes, and rank 0 prints equal notes once, with the ranks that took
 * them. So a note that names no rank or host costs one line on any number of nodes.
 */
#ifndef INFO_NOTES_H
#define INFO_NOTES_H

#include <stddef.h>

/* X(constant, label), in the order of the output */
#define INFO_TOPICS(X)                                                                             \
    X(MPI, "MPI")                                                                                  \
    X(COMPONENT, "component")                                                                      \
    X(PRIORITY, "priority")                                                                        \
    X(DRIVER, "driver")                                                                            \
    X(GPU, "GPU")                                                                                  \
    X(RANKS, "ranks")                                                                              \
    X(IPC, "IPC")                                                                                  \
    X(PEERS, "peer access")                                                                        \
    X(LINKS, "links")                                                                              \
    X(UCX, "UCX")                                                                                  \
    X(POINT_TO_POINT, "send/recv")                                                                 \
    X(BINS, "bins")                                                                                \
    X(SELF_TEST, "self-test")                                                                      \
    X(ADVICE, "advice")                                                                            \
    X(PROBLEM, "PROBLEM")

typedef enum info_topic {
#define X(constant, label) INFO_##constant,
    INFO_TOPICS(X)
#undef X
} info_topic_t;

/* May be called before MPI_Init. Advice and problems give the cause, and then the remedy. */
void info_note(info_topic_t topic, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Every rank calls it. Returns the number of problems on rank 0, and 0 on the others. */
int info_print_notes(void);

/* Such as "256 KiB". */
typedef struct info_size {
    char text[32];
} info_size_t;
info_size_t info_size(size_t bytes);

static inline const char *info_plural(int count)
{
    return count == 1 ? "" : "s";
}

#endif
