/* A host buffer that is not wholly within one registration is as good as a pageable one. */
#include "buffers.h"
#include "forms.h"
#include "pages.h"

#include <stdlib.h>
#include <string.h>

/* Which of a rank's buffers are on the host. The others, and its peers', are on the device. */
enum {
    HOST_SEND = 1 << SEND,
    HOST_RECEIVE = 1 << RECEIVE,
    HOST_BOTH = HOST_SEND | HOST_RECEIVE
};

static path_t expected_path(const scenario_t *scenario, int host_rank, int sides)
{
    if (world_rank() == host_rank) {
        return sides == HOST_BOTH ? PATH_HOST : PATH_STAGED;
    }
    /* The root serves a device receiver directly, whatever the others have. An init does not. */
    const bool served = setting == UNKNOWN_BCAST && scenario->form != PERSISTENT &&
                        host_rank != scenario->root && world_rank() != scenario->root;
    return served ? PATH_ZERO_COPY : PATH_STAGED;
}

static void run_partly_registered(scenario_t scenario, int host_rank, int sides,
                                  registration_t registration)
{
    for (direction_t direction = SEND; direction <= RECEIVE; direction++) {
        if (sides & 1 << direction) {
            scenario.placements[host_rank][direction].memory = MEMORY_PAGEABLE;
        }
    }
    check_case("host memory %s in a %s", registration_names[registration],
               scenario_describe(&scenario));

    trial_t *trial = trial_draft(&scenario);
    argument_t *arguments[] = {&trial->send, &trial->receive};
    pages_t pages[LENGTH(arguments)];
    int moved = 0;
    for (int i = 0; i < LENGTH(arguments); i++) {
        if (arguments[i]->side.used && memory_is_host(arguments[i]->buffers[0]->memory)) {
            pages[moved] = pages_create(arguments[i]->buffers[0]->bytes, registration);
            argument_move(arguments[i], pages[moved++].data);
        }
    }
    trial_settle(trial);
    trial_load(trial);
    trial_complete(trial, model_paths_for(&scenario, expected_path(&scenario, host_rank, sides)));
    trial_destroy(trial);
    while (moved > 0) {
        pages_destroy(&pages[--moved]);
    }
}

static void try_each_side(form_t form, bin_t bin, registration_t registration)
{
    if (setting == UNKNOWN_BCAST) {
        const scenario_t bcast = scenario_plain(BCAST, form, bin_count(bin), MEMORY_DEVICE);
        run_partly_registered(bcast, 0, HOST_BOTH, registration);
        run_partly_registered(bcast, 1, HOST_BOTH, registration);
        return;
    }
    for (int sides = HOST_SEND; sides <= HOST_BOTH; sides++) {
        const collective_t collective = (registration + form) % 2 ? ALLREDUCE : ALLGATHER;
        run_partly_registered(scenario_plain(collective, form, bin_count(bin), MEMORY_DEVICE),
                              (sides + (int)registration) % RANKS, sides, registration);
    }
}

void test_partly_registered(void)
{
    for (registration_t registration = TWO_RANGES; registration < REGISTRATIONS; registration++) {
        for (form_t form = BLOCKING; form < FORMS; form++) {
            try_each_side(form, SMALL, registration);
            try_each_side(form, LARGE, registration);
        }
    }
}

/* The two halves of a message, as one item at MPI_BOTTOM. */
static MPI_Datatype join(const buffer_t *const *halves, int count)
{
    MPI_Aint addresses[2];
    MPI_Datatype type;
    for (int i = 0; i < 2; i++) {
        CHECK_MPI(MPI_Get_address(halves[i]->data, &addresses[i]));
    }
    CHECK_MPI(MPI_Type_create_hindexed_block(2, count, addresses, MPI_INT, &type));
    CHECK_MPI(MPI_Type_commit(&type));
    return type;
}

/* Every rank has half of a broadcast on the device, and the other half in such pages. */
static void run_mixed_type(form_t form, int count, registration_t registration)
{
    static int cases;
    const int first_value = ++cases * 1000000;
    const size_t bytes = count * sizeof(int);
    check_case("a %s bcast of twice %d ints, on the device and in host memory %s", form_names[form],
               count, registration_names[registration]);

    pages_t pages = pages_create(bytes, registration);
    const buffer_t host = {.data = pages.data, .bytes = bytes, .memory = MEMORY_PAGEABLE};
    buffer_t *device = buffer_acquire(MEMORY_DEVICE, bytes);
    const bool host_first = (world_rank() + cases) % 2;
    const buffer_t *halves[] = {host_first ? &host : device, host_first ? device : &host};
    MPI_Datatype type = join(halves, count);
    int *values = checked_calloc(2, bytes);

    for (int i = 0; world_rank() == 0 && i < 2 * count; i++) {
        values[i] = first_value + i;
    }
    buffer_write(halves[0], values);
    buffer_write(halves[1], values + count);

    const path_counts_t before = paths_read();
    RUN_IN_FORM(form, Bcast, bcast, MPI_BOTTOM, 1, type, 0, MPI_COMM_WORLD);
    paths_expect_one(&before, PATH_SET(PATH_STAGED));

    memset(values, 0, 2 * bytes);
    buffer_read(halves[0], values);
    buffer_read(halves[1], values + count);
    for (int i = 0; i < 2 * count; i++) {
        CHECK(values[i] == first_value + i);
    }
    free(values);
    CHECK_MPI(MPI_Type_free(&type));
    buffer_release(device);
    pages_destroy(&pages);
}

void test_mixed_type(void)
{
    for (registration_t registration = TWO_RANGES; registration < REGISTRATIONS; registration++) {
        for (form_t form = BLOCKING; form < FORMS; form++) {
            run_mixed_type(form, bin_count(SMALL), registration);
            run_mixed_type(form, bin_count(LARGE), registration);
        }
    }
}
