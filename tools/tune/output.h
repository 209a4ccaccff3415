/* The parameter file. It appears whole or not at all, and replaces another only if told to. */
#ifndef TUNE_OUTPUT_H
#define TUNE_OUTPUT_H

#include <stdbool.h>
#include <stdio.h>

/* The absolute path that `name` stands for. Exits unless it can be written. The caller frees it. */
char *tune_output_prepare(const char *name, bool replace);

/* On failure prints the text instead, so that the sweep is not lost, and exits. */
void tune_output_write(const char *path, bool replace, const char *text);

/* Adds a line of comment. No character of the text can end it. */
void tune_output_comment(FILE *page, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Prints how to load the file, for a shell. */
void tune_output_advise(FILE *stream, const char *path);

#endif
