#include "arrival.h"

#include "tests/mpi/check.h"
#include "tests/mpi/flags.h"
#include "tests/mpi/job.h"

#include <dlfcn.h>
#include <link.h>
#include <sched.h>
#include <string.h>
#include <time.h>

enum {
    SECOND = 1000000000,
    STANDING_NS = SECOND / 4,
    READINGS_TO_WAIT = 4 /* a rank reads the clock less often on its way into a call */
};

static uintptr_t code_start, code_end; /* the component's */
static atomic_int *admitted;           /* to so many calls */
static int calls;

static _Thread_local struct steering {
    long time; /* at which the clock stands, or 0 */
    long readings;
    bool is_first;
    bool (*admits)(void);
} steering;

static long nanoseconds(struct timespec time)
{
    return time.tv_sec * SECOND + time.tv_nsec;
}

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    static _Thread_local __typeof__(clock_gettime) *real;
    const uintptr_t caller = (uintptr_t)__builtin_return_address(0);

    real = real ? real : (__typeof__(real))dlsym(RTLD_NEXT, "clock_gettime");
    const int result = real(clock_id, tp);
    if (steering.time == 0 || caller < code_start || caller >= code_end) {
        return result;
    }
    const bool arriving = ++steering.readings < READINGS_TO_WAIT;
    if (!arriving && steering.is_first && (!steering.admits || steering.admits())) {
        atomic_store(admitted, calls);
    }
    if (arriving || (steering.is_first && nanoseconds(*tp) < steering.time + STANDING_NS)) {
        *tp = (struct timespec){steering.time / SECOND, steering.time % SECOND};
    }
    return result;
}

/* Once, since dladdr at each reading would use up a real kernel's patience. */
static int find_code(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size, (void)unused;
    for (int i = 0; strstr(object->dlpi_name, "mca_coll_gpu") && i < object->dlpi_phnum; i++) {
        if (object->dlpi_phdr[i].p_flags & PF_X) {
            code_start = object->dlpi_addr + object->dlpi_phdr[i].p_vaddr;
            code_end = code_start + object->dlpi_phdr[i].p_memsz;
            return 1;
        }
    }
    return 0;
}

void arrival_begin(int first, int apart_ns, bool (*admits)(void))
{
    const bool is_first = world_rank() == first;
    struct timespec now;

    if (!admitted) {
        CHECK(dl_iterate_phdr(find_code, NULL));
        admitted = flags_create();
    }
    clock_gettime(CLOCK_MONOTONIC, &now);
    const long origin = world_most(nanoseconds(now));

    calls++;
    while (!is_first && atomic_load(admitted) < calls) {
        sched_yield(); /* a sleep would outlast a real kernel */
    }
    steering = (struct steering){origin + (is_first ? 0 : apart_ns), 0, is_first, admits};
}

void arrival_end(void)
{
    if (steering.is_first) {
        atomic_store(admitted, calls); /* its call may have failed before it had to wait */
    }
    steering = (struct steering){0};
}
