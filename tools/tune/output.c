#include "output.h"

#include "../bench/fail.h"

#include <ctype.h>
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_COMMENT = 512
};

static _Noreturn void refuse(const char *name, const char *cause)
{
    bench_fail(BENCH_EXIT_USAGE, "--output: cannot write \"%s\": %s", name, cause);
}

/* Follows links, so that a link to the file stays one. */
static char *resolve(const char *name)
{
    char *path = realpath(name, NULL);
    if (path) {
        return path;
    }
    char copy[PATH_MAX], folder[PATH_MAX];
    const char *slash = strrchr(name, '/'), *base = slash ? slash + 1 : name;
    if (errno != ENOENT || !*base) {
        refuse(name, strerror(errno));
    }
    snprintf(copy, sizeof copy, "%s", name);
    if (!realpath(dirname(copy), folder) || asprintf(&path, "%s/%s", folder, base) < 0) {
        refuse(name, strerror(errno));
    }
    return path;
}

/* Writes a new file beside `path`, and names it in `draft`. If not, leaves none, and sets errno. */
static bool write_draft(const char *path, const char *text, char draft[PATH_MAX])
{
    snprintf(draft, PATH_MAX, "%s.XXXXXX", path);
    int file = mkstemp(draft);
    if (file < 0) {
        return false;
    }
    mode_t mask = umask(0);
    umask(mask);
    bool written =
        fchmod(file, 0666 & ~mask) == 0 && dprintf(file, "%s", text) >= 0 && fsync(file) == 0;
    int cause = errno;
    close(file);
    if (!written) {
        unlink(draft);
    }
    errno = cause;
    return written;
}

char *tune_output_prepare(const char *name, bool replace)
{
    char *path = resolve(name), draft[PATH_MAX];
    struct stat status;
    if (strchr(path, ',')) {
        refuse(path, "mpirun could not load it, as it takes a comma to part two files");
    }
    if (lstat(path, &status) == 0) {
        if (!S_ISREG(status.st_mode)) {
            refuse(name, "it is not a regular file");
        }
        if (!replace) {
            refuse(name, "it exists. Give another name, or --force to replace it");
        }
    }
    if (!write_draft(path, "#\n", draft)) {
        refuse(name, strerror(errno));
    }
    unlink(draft);
    return path;
}

void tune_output_write(const char *path, bool replace, const char *text)
{
    char draft[PATH_MAX];
    bool drafted = write_draft(path, text, draft);
    /* Unlike rename, link spares a file that has appeared during the sweep. */
    bool placed = drafted && (replace ? rename(draft, path) : link(draft, path)) == 0;
    int cause = errno;
    if (drafted && !(placed && replace)) {
        unlink(draft);
    }
    if (!placed) {
        fputs(text, stdout);
        bench_fail(BENCH_EXIT_FAILED, "cannot write \"%s\": %s. Its text is on standard output.",
                   path, strerror(cause));
    }
}

void tune_output_comment(FILE *page, const char *format, ...)
{
    char line[MAX_COMMENT];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    for (char *letter = line; *letter; letter++) {
        *letter = iscntrl((unsigned char)*letter) ? ' ' : *letter;
    }
    fprintf(page, "# %s\n", line);
}

void tune_output_advise(FILE *stream, const char *path)
{
    fputs("To use these settings: mpirun --mca coll gpu --tune '", stream);
    for (; *path; path++) {
        fprintf(stream, *path == '\'' ? "'\\%c'" : "%c", *path);
    }
    fputs("' ...\n", stream);
}
