/* Choices that a test program's command line makes by name. For the main thread. */
#ifndef TESTS_MENU_H
#define TESTS_MENU_H

/* A table of these ends with an empty one. */
typedef struct named_test {
    const char *name;
    void (*run)(void);
} named_test_t;

/* Exits with the usage and the table's names, unless there are names and the table has them all. */
void menu_require(const named_test_t *tests, char **names, const char *usage);

/* These run each named test as a case, and say how long it took. */
void menu_run(const named_test_t *tests, const char *name);
void menu_run_all(const named_test_t *tests, char **names);

/* Where the word is among the choices, which end with NULL; or -1. */
int menu_index(const char *const *choices, const char *word);

#endif
