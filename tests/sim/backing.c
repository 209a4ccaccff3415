#include "backing.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* A place in the ledger is a job, a card and a unit. The unit is also the place in the memfd. */
#define JOB_BITS 22
#define UNIT_BITS 36
#define CARD_UNITS ((int64_t)1 << UNIT_BITS)

static int heap = -1;
static int holder = -1; /* owns this process's locks */
static int viewer = -1; /* owns none, and so sees them all */
static int64_t job;
static int64_t next_unit; /* only grows, so that a stale handle never names new memory */
static sim_backing_t *imported;

static int64_t hash(const char *text, int bits)
{
    uint64_t value = 0;
    for (; *text; text++) {
        value = (value ^ value >> 32 ^ (unsigned char)*text) * 0x9e3779b97f4a7c15U;
    }
    return (int64_t)(value >> (64 - bits));
}

static int64_t hash_number(int number, int bits)
{
    char text[16];
    snprintf(text, sizeof text, "%d", number);
    return hash(text, bits);
}

int sim_process(void)
{
    char number[16] = "";
    return readlink("/proc/self", number, sizeof number - 1) > 0 ? (int)strtol(number, NULL, 10)
                                                                 : getpid();
}

CUresult sim_backing_init(const char *ledger_path)
{
    const char *name = getenv("CUDA_SIM_JOB");
    if (!name) {
        name = getenv("PMIX_NAMESPACE");
    }
    job = name ? hash(name, JOB_BITS) : hash_number(getpgrp(), JOB_BITS);
    next_unit = hash_number(sim_process(), UNIT_BITS - 1);

    if ((holder = open(ledger_path, O_RDONLY | O_CLOEXEC)) < 0 ||
        (viewer = open(ledger_path, O_RDONLY | O_CLOEXEC)) < 0) {
        sim_log("cannot open %s: %s", ledger_path, strerror(errno));
        return CUDA_ERROR_OPERATING_SYSTEM;
    }
    heap = memfd_create("cuda-sim", MFD_CLOEXEC);
    if (heap < 0 || ftruncate(heap, CARD_UNITS * (off_t)SIM_UNIT)) {
        sim_log("cannot make the file for device memory: %s", strerror(errno));
        return CUDA_ERROR_OPERATING_SYSTEM;
    }
    return CUDA_SUCCESS;
}

void sim_backing_disown(void)
{
    close(holder);
    holder = -1;
}

CUdevice sim_device_of(int card, CUdevice otherwise)
{
    for (CUdevice device = 0; device < sim_settings.device_count; device++) {
        if (sim_settings.card[device] == card) {
            return device;
        }
    }
    return otherwise;
}

static int64_t card_start(int card)
{
    return (job * SIM_MAX_DEVICES + card) * CARD_UNITS;
}

static off_t heap_offset(const sim_backing_name_t *name)
{
    return name->first % CARD_UNITS * (off_t)SIM_UNIT;
}

static CUresult set_lock(const sim_backing_name_t *name, short type)
{
    struct flock range = {.l_type = type, .l_start = name->first, .l_len = name->units};
    if (fcntl(holder, F_OFD_SETLK, &range) == 0) {
        return CUDA_SUCCESS;
    }
    sim_log("cannot lock a range of the simulator's library file: %s", strerror(errno));
    return CUDA_ERROR_OPERATING_SYSTEM;
}

/* How many units of [first, end) somebody holds. The kernel names any one lock at a time. */
static int64_t held_units(int64_t first, int64_t end)
{
    int64_t held = 0;
    while (first < end) {
        struct flock found = {.l_type = F_WRLCK, .l_start = first, .l_len = end - first};
        if (fcntl(viewer, F_OFD_GETLK, &found) || found.l_type == F_UNLCK) {
            break;
        }
        int64_t from = found.l_start > first ? found.l_start : first;
        int64_t to = found.l_start + found.l_len;
        if (!found.l_len || to > end) {
            to = end;
        }
        held += held_units(first, from) + to - from;
        first = to;
    }
    return held;
}

static bool is_held(const sim_backing_name_t *name)
{
    return held_units(name->first, name->first + name->units) > 0;
}

uint64_t sim_card_free_bytes(int card)
{
    uint64_t used = (uint64_t)held_units(card_start(card), card_start(card + 1)) * SIM_UNIT;
    return used < sim_settings.memory_bytes ? sim_settings.memory_bytes - used : 0;
}

static CUresult hold(const sim_backing_name_t *name, int fd, sim_backing_t **result)
{
    SIM_TRY(set_lock(name, F_RDLCK));
    *result = sim_calloc(sizeof **result);
    **result = (sim_backing_t){.name = *name, .fd = fd, .references = 1};
    return CUDA_SUCCESS;
}

CUresult sim_backing_create(int card, uint64_t bytes, sim_backing_t **result)
{
    if (bytes > sim_card_free_bytes(card)) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    sim_backing_name_t name = {.units = (int64_t)(sim_round_up(bytes, SIM_UNIT) / SIM_UNIT),
                               .card = card,
                               .pid = sim_process(),
                               .fd = heap};
    do {
        name.first = card_start(card) + next_unit;
        next_unit += name.units;
        if (next_unit > CARD_UNITS) {
            return CUDA_ERROR_OUT_OF_MEMORY;
        }
    } while (is_held(&name));
    return hold(&name, heap, result);
}

/* One descriptor serves all imports from a process, so that they do not use up the limit. */
static sim_backing_t *any_import_from(int pid)
{
    sim_backing_t *backing = imported;
    while (backing && backing->name.pid != pid) {
        backing = backing->next;
    }
    return backing;
}

CUresult sim_backing_import(const sim_backing_name_t *name, sim_backing_t **result)
{
    for (sim_backing_t *backing = imported; backing; backing = backing->next) {
        if (backing->name.first == name->first) {
            backing->references++;
            *result = backing;
            return CUDA_SUCCESS;
        }
    }
    SIM_REQUIRE(is_held(name));

    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", name->pid, name->fd);
    const sim_backing_t *sibling = any_import_from(name->pid);
    int fd = sibling ? sibling->fd : open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0) {
        sim_log("cannot open a peer's device memory, %s: %s", path, strerror(errno));
        return CUDA_ERROR_MAP_FAILED;
    }
    CUresult status = hold(name, fd, result);
    if (status == CUDA_SUCCESS) {
        (*result)->next = imported;
        imported = *result;
    } else if (!sibling) {
        close(fd);
    }
    return status;
}

void sim_backing_release(sim_backing_t *backing)
{
    if (--backing->references) {
        return;
    }
    const sim_backing_name_t *name = &backing->name;
    set_lock(name, F_UNLCK);
    if (!is_held(name) && fallocate(backing->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                                    heap_offset(name), name->units * (off_t)SIM_UNIT)) {
        sim_log("cannot give freed device memory back: %s", strerror(errno));
    }
    if (backing->fd != heap) {
        sim_backing_t **link = &imported;
        while (*link != backing) {
            link = &(*link)->next;
        }
        *link = backing->next;
        if (!any_import_from(name->pid)) {
            close(backing->fd);
        }
    }
    free(backing);
}

CUresult sim_backing_map(const sim_backing_t *backing, void *at, uint64_t bytes)
{
    void *mapped = mmap(at, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, backing->fd,
                        heap_offset(&backing->name));
    return mapped == MAP_FAILED ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_SUCCESS;
}
