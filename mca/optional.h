/* Calls into a library that is looked up, since a job that does not use it must not need it. */
#ifndef MCA_COLL_GPU_OPTIONAL_H
#define MCA_COLL_GPU_OPTIONAL_H

#include <dlfcn.h>

/* NOLINTNEXTLINE(bugprone-macro-parentheses): a name */
#define FIND(library, name) ((__typeof__(name) *)dlsym(library, #name))

#endif
