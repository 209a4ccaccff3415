/*
 * coll/gpu's stream-ordered collectives, under the names that MPICH gives them. For C and C++, with
 * nothing to link: it is all made of MPI calls and the info key coll_gpu_stream. Any thread may
 * call that may call MPI.
 *
 *     MPI_Info_set(info, "type", "cudaStream_t");
 *     MPIX_Info_set_hex(info, "value", &cuda_stream, sizeof cuda_stream);
 *     MPIX_Stream_create(info, &stream);
 *     MPIX_Stream_comm_create(MPI_COMM_WORLD, stream, &comm);
 *     MPIX_Allreduce_enqueue(in, out, count, MPI_DOUBLE, MPI_SUM, comm);
 *
 * The buffers must be device memory. The communicator's other blocking collectives are ordered on
 * the stream too, but its point-to-point calls are not.
 *
 * An error is explained on stderr, and then raised as MPI's own are. Where coll/gpu is absent,
 * MPIX_Stream_comm_create gives MPI_ERR_UNSUPPORTED_OPERATION.
 */
#ifndef COLL_GPU_MPIX_STREAM_H
#define COLL_GPU_MPIX_STREAM_H

#include <mpi.h>

#ifndef MPIX_STREAM_NULL /* or else the MPI library has these names itself */

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct coll_gpu_mpix_stream {
    char handle[24]; /* the value for coll_gpu_stream; empty if it stands for no CUDA stream */
} * MPIX_Stream;

#define MPIX_STREAM_NULL ((MPIX_Stream)0)

/* Where Open MPI raises an error that concerns no communicator. */
#define COLL_GPU_MPIX_NO_COMM (OMPI_MAJOR_VERSION >= 5 ? MPI_COMM_SELF : MPI_COMM_WORLD)

static inline int coll_gpu_mpix_raise(MPI_Comm comm, int error, const char *function,
                                      const char *text)
{
    fprintf(stderr, "[coll/gpu] %s: %s\n", function, text);
    MPI_Comm_call_errhandler(comm, error);
    return error;
}

/* The value is empty if there is no such key. */
static inline int coll_gpu_mpix_info_get(MPI_Info info, const char *key, char *value, int size)
{
    int found = 0;
    value[0] = '\0';
    if (info == MPI_INFO_NULL) {
        return MPI_SUCCESS;
    }
#if MPI_VERSION >= 4
    return MPI_Info_get_string(info, key, &size, value, &found);
#else
    return MPI_Info_get(info, key, size - 1, value, &found);
#endif
}

static inline int coll_gpu_mpix_is_ordered(MPI_Comm comm, int *ordered)
{
    char mode[16] = "";
    MPI_Info info;
    int error = MPI_Comm_get_info(comm, &info);
    if (error == MPI_SUCCESS) {
        error = coll_gpu_mpix_info_get(info, "coll_gpu_stream_mode", mode, sizeof mode);
        MPI_Info_free(&info);
    }
    *ordered = strcmp(mode, "enqueued") == 0 || strcmp(mode, "synchronous") == 0;
    return error;
}

/* Whether the text is what MPIX_Info_set_hex makes of so many bytes. */
static inline int coll_gpu_mpix_decode(const char *text, void *value, size_t size)
{
    if (strlen(text) != 2 * size || strspn(text, "0123456789abcdefABCDEF") != 2 * size) {
        return 0;
    }
    for (size_t i = 0; i < size; i++) {
        const char digits[] = {text[2 * i], text[2 * i + 1], '\0'};
        ((unsigned char *)value)[i] = (unsigned char)strtoul(digits, NULL, 16);
    }
    return 1;
}

/* Sets the key to the bytes at `value`, as two hexadecimal digits each. */
static inline int MPIX_Info_set_hex(MPI_Info info, const char *key, const void *value,
                                    int value_size)
{
    char text[MPI_MAX_INFO_VAL];
    if (!value || value_size < 1 || value_size > (MPI_MAX_INFO_VAL - 1) / 2) {
        return coll_gpu_mpix_raise(COLL_GPU_MPIX_NO_COMM, MPI_ERR_INFO_VALUE, __func__,
                                   "the value is missing, or too long for MPI_MAX_INFO_VAL.");
    }
    for (int i = 0; i < value_size; i++) {
        snprintf(text + 2 * i, 3, "%02x", (unsigned)((const unsigned char *)value)[i]);
    }
    return MPI_Info_set(info, key, text);
}

/* With no "type" in the info, the result stands for no CUDA stream, and nothing can be enqueued. */
static inline int MPIX_Stream_create(MPI_Info info, MPIX_Stream *stream)
{
    char type[16];
    char value[4 * sizeof(void *)];
    uintptr_t handle = 0;
    *stream = MPIX_STREAM_NULL;
    int error = coll_gpu_mpix_info_get(info, "type", type, sizeof type);
    if (error == MPI_SUCCESS) {
        error = coll_gpu_mpix_info_get(info, "value", value, sizeof value);
    }
    if (error != MPI_SUCCESS) {
        return error;
    }
    if (type[0] && (strcmp(type, "cudaStream_t") != 0 ||
                    !coll_gpu_mpix_decode(value, &handle, sizeof handle))) {
        return coll_gpu_mpix_raise(COLL_GPU_MPIX_NO_COMM, MPI_ERR_INFO_VALUE, __func__,
                                   "\"type\" must be \"cudaStream_t\", and \"value\" must be one "
                                   "that MPIX_Info_set_hex has set.");
    }
    *stream = (MPIX_Stream)calloc(1, sizeof **stream);
    if (!*stream) {
        return coll_gpu_mpix_raise(COLL_GPU_MPIX_NO_COMM, MPI_ERR_NO_MEM, __func__,
                                   "out of memory.");
    }
    if (type[0]) {
        snprintf((*stream)->handle, sizeof(*stream)->handle, "0x%llx", (unsigned long long)handle);
    }
    return MPI_SUCCESS;
}

/* The CUDA stream, and communicators that were made from this one, stay as they are. */
static inline int MPIX_Stream_free(MPIX_Stream *stream)
{
    free(*stream);
    *stream = MPIX_STREAM_NULL;
    return MPI_SUCCESS;
}

/* Collective. All ranks give a CUDA stream, or none does. MPI_Comm_free frees the result. */
static inline int MPIX_Stream_comm_create(MPI_Comm comm, MPIX_Stream stream, MPI_Comm *newcomm)
{
    const int has_cuda = stream != MPIX_STREAM_NULL && stream->handle[0];
    int ordered = 0;
    MPI_Info info;
    *newcomm = MPI_COMM_NULL;
    int error = MPI_Info_create(&info);
    if (error != MPI_SUCCESS) {
        return error;
    }
    if (has_cuda) {
        error = MPI_Info_set(info, "coll_gpu_stream", stream->handle);
    }
    if (error == MPI_SUCCESS) {
        error = MPI_Comm_dup_with_info(comm, info, newcomm);
    }
    MPI_Info_free(&info);
    if (error != MPI_SUCCESS || !has_cuda) {
        return error;
    }
    error = coll_gpu_mpix_is_ordered(*newcomm, &ordered);
    if (ordered) {
        return error;
    }
    MPI_Comm_free(newcomm);
    return coll_gpu_mpix_raise(comm, MPI_ERR_UNSUPPORTED_OPERATION, __func__,
                               "calls cannot be ordered on the stream, as coll/gpu does not serve "
                               "this communicator. Install it, and run with --mca coll gpu.");
}

/* Asks each time, since on any other communicator the call would run out of order. */
static inline int MPIX_Allreduce_enqueue(const void *sendbuf, void *recvbuf, int count,
                                         MPI_Datatype datatype, MPI_Op op, MPI_Comm comm)
{
    int ordered;
    const int error = coll_gpu_mpix_is_ordered(comm, &ordered);
    if (error != MPI_SUCCESS) {
        return error;
    }
    if (!ordered) {
        return coll_gpu_mpix_raise(comm, MPI_ERR_COMM, __func__,
                                   "the communicator has no CUDA stream. Make one that has by "
                                   "MPIX_Stream_comm_create.");
    }
    return MPI_Allreduce(sendbuf, recvbuf, count, datatype, op, comm);
}

#endif
#endif
