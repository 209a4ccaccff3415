/*
 * mpix_stream.h where no call can be enqueued: its own checks, and a job without the component.
 * It needs no CUDA, and is C and C++ alike, so that .ci/installs can build it as a user would.
 */
#include <mpix_stream.h>

#define EXPECT(call, wanted) expect((call), (wanted), #call)

static void expect(int got, int wanted, const char *call)
{
    if (got != wanted) {
        fprintf(stderr, "FAILED: %s gave %d, not %d\n", call, got, wanted);
        exit(EXIT_FAILURE);
    }
}

static int create(const char *type, const void *value, int bytes, MPIX_Stream *stream)
{
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "type", type);
    if (value) {
        EXPECT(MPIX_Info_set_hex(info, "value", value, bytes), MPI_SUCCESS);
    }
    const int error = MPIX_Stream_create(info, stream);
    MPI_Info_free(&info);
    return error;
}

static int try_to_create(const char *type, const void *value, int bytes)
{
    MPIX_Stream stream;
    const int error = create(type, value, bytes, &stream);
    if (stream) {
        MPIX_Stream_free(&stream);
    }
    return error;
}

static void check_values(void)
{
    static const unsigned char bytes[MPI_MAX_INFO_VAL] = {0};
    const uintptr_t handle = 0xfe0000a1b2;
    const int size = sizeof handle;
    MPIX_Stream stream;
    MPI_Info info;
    EXPECT(create("cudaStream_t", &handle, size, &stream), MPI_SUCCESS);
    EXPECT(stream && strcmp(stream->handle, "0xfe0000a1b2") == 0, 1);
    EXPECT(MPIX_Stream_free(&stream), MPI_SUCCESS);
    EXPECT(stream == MPIX_STREAM_NULL, 1);
    EXPECT(try_to_create("hipStream_t", &handle, size), MPI_ERR_INFO_VALUE);
    EXPECT(try_to_create("cudaStream_t", NULL, 0), MPI_ERR_INFO_VALUE);
    EXPECT(try_to_create("cudaStream_t", bytes, size - 1), MPI_ERR_INFO_VALUE);
    EXPECT(try_to_create("cudaStream_t", bytes, (MPI_MAX_INFO_VAL - 1) / 2), MPI_ERR_INFO_VALUE);
    MPI_Info_create(&info);
    EXPECT(MPIX_Info_set_hex(info, "value", bytes, MPI_MAX_INFO_VAL / 2), MPI_ERR_INFO_VALUE);
    MPI_Info_free(&info);
}

static void check_without_cuda_stream(MPIX_Stream stream)
{
    const int one = 1;
    int sum = 0;
    int relation;
    MPI_Comm comm;
    EXPECT(MPIX_Stream_comm_create(MPI_COMM_WORLD, stream, &comm), MPI_SUCCESS);
    MPI_Comm_compare(comm, MPI_COMM_WORLD, &relation);
    EXPECT(relation, MPI_CONGRUENT);
    EXPECT(MPIX_Allreduce_enqueue(&one, &sum, 1, MPI_INT, MPI_SUM, comm), MPI_ERR_COMM);
    EXPECT(sum, 0);
    MPI_Comm_free(&comm);
}

int main(void)
{
    void *const default_stream = NULL;
    MPIX_Stream stream;
    MPI_Comm comm;
    MPI_Init(NULL, NULL);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    check_values();

    check_without_cuda_stream(MPIX_STREAM_NULL);
    EXPECT(MPIX_Stream_create(MPI_INFO_NULL, &stream), MPI_SUCCESS);
    check_without_cuda_stream(stream);
    MPIX_Stream_free(&stream);

    EXPECT(create("cudaStream_t", &default_stream, sizeof default_stream, &stream), MPI_SUCCESS);
    EXPECT(MPIX_Stream_comm_create(MPI_COMM_WORLD, stream, &comm), MPI_ERR_UNSUPPORTED_OPERATION);
    EXPECT(comm == MPI_COMM_NULL, 1);
    MPIX_Stream_free(&stream);
    puts("No call was made out of order.");
    return MPI_Finalize();
}
