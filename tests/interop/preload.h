/*
 * For a preloaded library that stands in front of one which the component opens. A look-up through
 * that library's own handle would pass the preloaded one by, so dlopen gives the global scope's.
 * The includer defines REAL_LIBRARY, and may define IS_HIDDEN: whether it cannot be opened at all.
 */
#ifndef TESTS_PRELOAD_H
#define TESTS_PRELOAD_H

#include <dlfcn.h>
#include <stdbool.h>
#include <string.h>

#ifndef IS_HIDDEN
#define IS_HIDDEN false
#endif

/* NOLINTNEXTLINE(bugprone-macro-parentheses): a name */
#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))
#define FROM_PRODUCT is_in_product(__builtin_return_address(0))

static bool is_in_product(const void *code)
{
    Dl_info info;
    return dladdr(code, &info) &&
           (strstr(info.dli_fname, "mca_coll_gpu") || strstr(info.dli_fname, "coll-gpu-info"));
}

void *dlopen(const char *file, int mode)
{
    if (file && strcmp(file, REAL_LIBRARY) == 0 && FROM_PRODUCT) {
        return !IS_HIDDEN && REAL(dlopen)(file, mode | RTLD_GLOBAL) ? REAL(dlopen)(NULL, RTLD_LAZY)
                                                                    : NULL;
    }
    return REAL(dlopen)(file, mode);
}

#endif
