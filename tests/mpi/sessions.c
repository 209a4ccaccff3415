/*
 * Collectives on device memory in a program that never calls MPI_Init. When its last session ends,
 * Open MPI closes the component, and opens it again for the next.
 */
#include "buffer.h"
#include "check.h"

#include <fcntl.h>
#include <limits.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#if OMPI_MAJOR_VERSION >= 5

enum {
    LIVES = 3,
    COUNT = 1000
};

typedef struct party {
    MPI_Session session;
    MPI_Comm comm;
    int rank;
    int size;
} party_t;

static party_t join(const char *tag)
{
    party_t party;
    MPI_Group group;
    CHECK_MPI(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &party.session));
    CHECK_MPI(MPI_Group_from_session_pset(party.session, "mpi://WORLD", &group));
    CHECK_MPI(
        MPI_Comm_create_from_group(group, tag, MPI_INFO_NULL, MPI_ERRORS_RETURN, &party.comm));
    CHECK_MPI(MPI_Group_free(&group));
    CHECK_MPI(MPI_Comm_rank(party.comm, &party.rank));
    CHECK_MPI(MPI_Comm_size(party.comm, &party.size));
    return party;
}

static void leave(party_t *party)
{
    CHECK_MPI(MPI_Comm_free(&party->comm));
    CHECK_MPI(MPI_Session_finalize(&party->session));
}

static void sum(const party_t *party, memory_t memory, int life)
{
    int values[COUNT];
    buffer_t *buffer = buffer_acquire(memory, sizeof values);
    MPI_Request request;
    for (int i = 0; i < COUNT; i++) {
        values[i] = life + i + party->rank;
    }
    buffer_write(buffer, values);
    CHECK_MPI(
        MPI_Iallreduce(MPI_IN_PLACE, buffer->data, COUNT, MPI_INT, MPI_SUM, party->comm, &request));
    CHECK_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
    buffer_read(buffer, values);
    for (int i = 0; i < COUNT; i++) {
        CHECK(values[i] == party->size * (life + i) + party->size * (party->size - 1) / 2);
    }
    buffer_release(buffer);
}

/* The component keeps a derived type's layout in an attribute, whose key dies with the session. */
static void broadcast_strided(const party_t *party, memory_t memory, int stride)
{
    int values[COUNT];
    buffer_t *buffer = buffer_acquire(memory, sizeof values);
    MPI_Datatype type;
    int own_key;
    for (int i = 0; i < COUNT; i++) {
        values[i] = party->rank == 0 ? i : -1;
    }
    buffer_write(buffer, values);
    CHECK_MPI(MPI_Type_vector((COUNT + stride - 1) / stride, 1, stride, MPI_INT, &type));
    CHECK_MPI(MPI_Type_commit(&type));
    CHECK_MPI(
        MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, MPI_TYPE_NULL_DELETE_FN, &own_key, NULL));
    CHECK_MPI(MPI_Type_set_attr(type, own_key, values));
    CHECK_MPI(MPI_Bcast(buffer->data, 1, type, 0, party->comm));
    CHECK_MPI(MPI_Type_free(&type));
    CHECK_MPI(MPI_Type_free_keyval(&own_key));
    buffer_read(buffer, values);
    for (int i = 0; i < COUNT; i++) {
        CHECK(values[i] == (party->rank == 0 || i % stride == 0 ? i : -1));
    }
    buffer_release(buffer);
}

/* Open MPI 5.0 can hang if a rank starts its next session while another ends its last. */
static void await_others(int life, int ranks)
{
    char path[PATH_MAX];
    struct stat status;
    const char *folder = getenv("TMPDIR");
    snprintf(path, sizeof path, "%s/life-%d-%d", folder ? folder : "/tmp", (int)getppid(), life);

    const int file = open(path, O_WRONLY | O_APPEND | O_CREAT, 0600);
    CHECK(file >= 0 && write(file, "", 1) == 1);
    while (fstat(file, &status) == 0 && status.st_size < ranks) {
        usleep(1000);
    }
    close(file);
    unlink(path);
}

/* The last rank has no part in any communicator, and is gone when the others make their first. */
static void outlive_last_rank(void)
{
    party_t party;
    MPI_Group world;
    MPI_Group others;
    CHECK_MPI(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &party.session));
    CHECK_MPI(MPI_Group_from_session_pset(party.session, "mpi://WORLD", &world));
    CHECK_MPI(MPI_Group_rank(world, &party.rank));
    CHECK_MPI(MPI_Group_size(world, &party.size));
    party.size--;
    CHECK_MPI(MPI_Group_excl(world, 1, &party.size, &others));
    if (party.rank < party.size) {
        sleep(2);
        CHECK_MPI(MPI_Comm_create_from_group(others, "others", MPI_INFO_NULL, MPI_ERRORS_RETURN,
                                             &party.comm));
        sum(&party, MEMORY_DEVICE, 0);
        CHECK_MPI(MPI_Comm_free(&party.comm));
    }
    CHECK_MPI(MPI_Group_free(&others));
    CHECK_MPI(MPI_Group_free(&world));
    CHECK_MPI(MPI_Session_finalize(&party.session));
}

static void live_and_live_again(bool on_host)
{
    for (int life = 0; life < LIVES; life++) {
        party_t first = join("first");
        party_t second = join("second");
        sum(&first, on_host ? MEMORY_PAGEABLE : MEMORY_DEVICE, life);
        leave(&first);
        sum(&second, on_host ? MEMORY_PAGEABLE : MEMORY_POOL, life);
        broadcast_strided(&second, on_host ? MEMORY_PAGEABLE : MEMORY_DEVICE, 2 + life);
        leave(&second);
        await_others(life, second.size);
    }
}

int main(int argc, char **argv)
{
    gpu_open(0);
    if (argc == 1) {
        live_and_live_again(false);
    } else if (strcmp(argv[1], "--last-leaves") == 0) {
        outlive_last_rank();
    } else {
        CHECK(strcmp(argv[1], "--host") == 0);
        live_and_live_again(true);
    }
    gpu_close();
    return 0;
}

#else

int main(void)
{
    FAIL("MPI Sessions need Open MPI 5.0 or later");
}

#endif
