#include "pages.h"

#include "tests/mpi/buffer.h"
#include "tests/mpi/check.h"

#include <sys/mman.h>
#include <unistd.h>

const char *const registration_names[REGISTRATIONS] = {
    "unregistered",           "registered",
    "registered in two",      "registered at its start",
    "registered in between",  "registered at its end",
    "registered at both ends"};

/* In thirds of the pages. Each row ends with an empty range. */
static const struct range {
    int from;
    int to;
} ranges[REGISTRATIONS][3] = {
    [REGISTERED] = {{0, 3}},  [TWO_RANGES] = {{0, 1}, {1, 3}}, [START_ONLY] = {{0, 1}},
    [MIDDLE_ONLY] = {{1, 2}}, [END_ONLY] = {{2, 3}},           [BOTH_ENDS] = {{0, 1}, {2, 3}},
};

static size_t offset_of(const pages_t *pages, int thirds)
{
    return pages->count * thirds / 3 * getpagesize();
}

static void unregister(const pages_t *pages)
{
    for (const struct range *range = ranges[pages->registration]; range->to; range++) {
        CHECK_CUDA(cuMemHostUnregister(pages->data + offset_of(pages, range->from)));
    }
}

void pages_renew(pages_t *pages, registration_t registration)
{
    unregister(pages);
    pages->data = mmap(pages->data, offset_of(pages, 3), PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | (pages->data ? MAP_FIXED : 0), -1, 0);
    CHECK(pages->data != MAP_FAILED);
    pages->registration = registration;
    for (const struct range *range = ranges[registration]; range->to; range++) {
        const size_t from = offset_of(pages, range->from);
        CHECK_CUDA(cuMemHostRegister(pages->data + from, offset_of(pages, range->to) - from, 0));
    }
}

pages_t pages_create(size_t bytes, registration_t registration)
{
    pages_t pages = {.count = (bytes + getpagesize() - 1) / getpagesize()};
    CHECK(pages.count >= 3);
    pages_renew(&pages, registration);
    return pages;
}

void pages_destroy(pages_t *pages)
{
    unregister(pages);
    CHECK(munmap(pages->data, offset_of(pages, 3)) == 0);
}
