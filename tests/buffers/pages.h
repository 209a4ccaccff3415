/* Host memory in pages of its own, of which a test registers some with the driver. */
#ifndef TESTS_PAGES_H
#define TESTS_PAGES_H

#include <stddef.h>

typedef enum registration {
    UNREGISTERED,
    REGISTERED,
    TWO_RANGES, /* all of it, from here on not in one range */
    START_ONLY,
    MIDDLE_ONLY,
    END_ONLY,
    BOTH_ENDS,
    REGISTRATIONS
} registration_t;

extern const char *const registration_names[REGISTRATIONS];

typedef struct pages {
    char *data;
    size_t count;
    registration_t registration;
} pages_t;

/* `bytes` must take three pages or more. */
pages_t pages_create(size_t bytes, registration_t registration);
void pages_destroy(pages_t *pages);

/* Puts new, zeroed pages at the same address, so that whoever holds on to the old ones is wrong. */
void pages_renew(pages_t *pages, registration_t registration);

#endif
