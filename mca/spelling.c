/*
 * Names the settings that look like ours but are no parameter, which Open MPI ignores in silence.
 * They come from the environment, where mpirun also puts its --mca options, and from the parameter
 * files. Open MPI keeps what it has read from those to itself, so they are parsed again.
 */
#include "mca/coll_gpu.h"

#include <opal/util/argv.h>
#include <opal/util/keyval_parse.h>

#include <ctype.h>
#include <unistd.h>

#define OURS "coll_gpu_"
#define IN_ENVIRONMENT "OMPI_MCA_"
#define LONGEST_NAME 128
#define MOST_SLIPS 2 /* between a setting and the parameter that it suggests */

static char **named;      /* so far, in this process */
static const char *place; /* of the settings that are being checked */

static int fold(char letter)
{
    return letter == '-' ? '_' : tolower((unsigned char)letter);
}

static bool begins_like(const char *text, const char *prefix)
{
    for (; *prefix != '\0' && fold(*text) == fold(*prefix); prefix++) {
        text++;
    }
    return *prefix == '\0';
}

/* Levenshtein's distance, in any letter case. `a` is shorter than LONGEST_NAME. */
static size_t count_slips(const char *a, const char *b)
{
    size_t length = strlen(a);
    size_t row[LONGEST_NAME];

    for (size_t i = 0; i <= length; i++) {
        row[i] = i;
    }
    for (; *b != '\0'; b++) {
        size_t diagonal = row[0]++;

        for (size_t i = 1; i <= length; i++) {
            size_t replaced = diagonal + (fold(a[i - 1]) != fold(*b));

            diagonal = row[i];
            row[i] = coll_gpu_min(replaced, coll_gpu_min(row[i - 1], row[i]) + 1);
        }
    }
    return row[length];
}

/* NULL if none is so near. The constants are the versions, which Open MPI registers for us. */
static const char *nearest_parameter(const char *name, size_t most_slips)
{
    const char *nearest = NULL;
    size_t fewest = most_slips + 1;

    for (int i = 0; i < mca_base_var_get_count(); i++) {
        const mca_base_var_t *variable = NULL;

        if (mca_base_var_get(i, &variable) == OPAL_SUCCESS &&
            begins_like(variable->mbv_full_name, OURS) &&
            variable->mbv_scope != MCA_BASE_VAR_SCOPE_CONSTANT) {
            size_t slips = count_slips(name, variable->mbv_full_name);

            nearest = slips < fewest ? variable->mbv_full_name : nearest;
            fewest = coll_gpu_min(slips, fewest);
        }
    }
    return nearest;
}

/* `given` is how the user wrote it: `name`, after any prefix. */
static void warn_once(const char *given, const char *name, const char *prefix)
{
    int count = opal_argv_count(named);

    opal_argv_append_unique_nosize(&named, name, false);
    if (opal_argv_count(named) == count) {
        return;
    }
    const char *nearest = nearest_parameter(name, MOST_SLIPS);
    if (nearest != NULL) {
        fprintf(stderr, "coll/gpu: %s, in %s, is no parameter and is ignored. Did you mean %s%s?\n",
                given, place, prefix, nearest);
    } else {
        fprintf(stderr,
                "coll/gpu: %s, in %s, is no parameter and is ignored. Remove it; \"ompi_info "
                "--param coll gpu --level 9\" lists the parameters.\n",
                given, place);
    }
}

static void check_name(const char *key, const char *value)
{
    char name[LONGEST_NAME];
    int index = 0;

    (void)value;
    snprintf(name, sizeof name, "%s", key);
    if (begins_like(name, OURS) && mca_base_var_find_by_name(name, &index) != OPAL_SUCCESS) {
        warn_once(name, name, "");
    }
}

/* A script may keep a value in COLL_GPU_TIMEOUT, say, and pass it on under the right name. */
static bool lacks_only_prefix(const char *variable)
{
    const char *parameter = begins_like(variable, OURS) ? nearest_parameter(variable, 0) : NULL;
    char right[sizeof IN_ENVIRONMENT + LONGEST_NAME];

    if (parameter == NULL) {
        return false;
    }
    snprintf(right, sizeof right, IN_ENVIRONMENT "%s", parameter);
    return getenv(right) == NULL;
}

static void check_environment(void)
{
    const size_t prefix = strlen(IN_ENVIRONMENT);

    for (char **entry = environ; entry != NULL && *entry != NULL; entry++) {
        char variable[LONGEST_NAME];

        snprintf(variable, sizeof variable, "%.*s", (int)strcspn(*entry, "="), *entry);
        place = "the environment";
        if (strncmp(variable, IN_ENVIRONMENT, prefix) == 0) {
            place = "the environment or mpirun's options";
            check_name(variable + prefix, NULL);
        } else if (begins_like(variable, IN_ENVIRONMENT OURS)) {
            warn_once(variable, variable + prefix, IN_ENVIRONMENT);
        } else if (lacks_only_prefix(variable)) {
            warn_once(variable, variable, IN_ENVIRONMENT);
        }
    }
}

/* `list` is the parameter of Open MPI that names the files. */
static void check_files(const char *list)
{
    const char **value = NULL;
    int index = 0;

    if (mca_base_var_find_by_name(list, &index) != OPAL_SUCCESS ||
        mca_base_var_get_value(index, (void *)&value, NULL, NULL) != OPAL_SUCCESS ||
        value == NULL || *value == NULL) {
        return;
    }
    char **files = opal_argv_split(*value, ',');
    for (char **file = files; file != NULL && *file != NULL; file++) {
        place = *file;
        opal_util_keyval_parse(*file, check_name);
    }
    opal_argv_free(files);
}

/* Files come first: mpirun copies some to the environment, and the file is what must be mended. */
void mca_coll_gpu_name_unknown_settings(void)
{
    check_files("mca_base_param_files");
    check_files("mca_base_envar_file_prefix");
    check_files("mca_base_override_param_file");
    check_environment();
}
