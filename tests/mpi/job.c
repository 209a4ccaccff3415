#include "job.h"

#include "check.h"

#include <stdarg.h>
#include <stdio.h>

MPI_Comm duplicate_world(void)
{
    MPI_Comm comm;
    CHECK_MPI(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
    return comm;
}

long world_total(long value)
{
    CHECK_MPI(MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD));
    return value;
}

long world_most(long value)
{
    CHECK_MPI(MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_LONG, MPI_MAX, MPI_COMM_WORLD));
    return value;
}

MPI_Comm comm_with_key(MPI_Comm parent, const char *value)
{
    MPI_Info info;
    MPI_Comm comm;
    CHECK_MPI(MPI_Info_create(&info));
    if (value) {
        CHECK_MPI(MPI_Info_set(info, "coll_gpu_stream", value));
    }
    CHECK_MPI(MPI_Comm_dup_with_info(parent, info, &comm));
    CHECK_MPI(MPI_Info_free(&info));
    return comm;
}

const char *comm_mode(MPI_Comm comm)
{
    static char mode[MPI_MAX_INFO_VAL];
    MPI_Info info;
    int found;
    CHECK_MPI(MPI_Comm_get_info(comm, &info));
#if MPI_VERSION >= 4
    CHECK_MPI(MPI_Info_get_string(info, "coll_gpu_stream_mode", &(int){sizeof mode}, mode, &found));
#else
    CHECK_MPI(MPI_Info_get(info, "coll_gpu_stream_mode", sizeof mode - 1, mode, &found));
#endif
    CHECK_MPI(MPI_Info_free(&info));
    return found ? mode : "";
}

void say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (world_rank() == 0) {
        vprintf(format, arguments);
        putchar('\n');
        fflush(stdout);
    }
    va_end(arguments);
}
