#include "menu.h"

#include "check.h"
#include "job.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const named_test_t *find(const named_test_t *tests, const char *name)
{
    while (tests->name && strcmp(tests->name, name) != 0) {
        tests++;
    }
    return tests->name ? tests : NULL;
}

void menu_require(const named_test_t *tests, char **names, const char *usage)
{
    char **name = names;
    while (*name && find(tests, *name)) {
        name++;
    }
    if (*name) {
        fprintf(stderr, "There is no test \"%s\".\n", *name);
    } else if (name > names) {
        return;
    }
    fprintf(stderr, "%sThe tests are:\n", usage);
    for (; tests->name; tests++) {
        fprintf(stderr, "  %s\n", tests->name);
    }
    exit(2);
}

void menu_run(const named_test_t *tests, const char *name)
{
    const named_test_t *test = find(tests, name);
    const double start = MPI_Wtime();
    check_case("%s", name);
    CHECK(test != NULL);
    test->run();
    say("%s passed on rank 0 in %.1f s", name, MPI_Wtime() - start);
}

void menu_run_all(const named_test_t *tests, char **names)
{
    for (char **name = names; *name; name++) {
        menu_run(tests, *name);
    }
}

int menu_index(const char *const *choices, const char *word)
{
    for (int i = 0; choices[i]; i++) {
        if (strcmp(choices[i], word) == 0) {
            return i;
        }
    }
    return -1;
}
