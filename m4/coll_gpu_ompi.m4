# COLL_GPU_OMPI: finds Open MPI through its compiler wrapper.
# Sets MPIRUN, OMPI_INFO, MPI_CPPFLAGS and MPI_LIBS.
AC_DEFUN([COLL_GPU_OMPI], [
AC_ARG_VAR([MPICC], [Open MPI's C compiler wrapper])
AC_PATH_PROG([MPICC], [mpicc])
AS_IF([! "$MPICC" --showme:version >/dev/null 2>&1],
      [AC_MSG_ERROR([Open MPI's mpicc was not found. Install libopenmpi-dev, or set MPICC.])])
ompi_bindir=`AS_DIRNAME(["$MPICC"])`
AC_PATH_PROG([MPIRUN], [mpirun], [mpirun], [$ompi_bindir:$PATH])
AC_PATH_PROG([OMPI_INFO], [ompi_info], [ompi_info], [$ompi_bindir:$PATH])

for dir in `"$MPICC" --showme:incdirs`; do
    MPI_CPPFLAGS="$MPI_CPPFLAGS -isystem $dir"
done
MPI_LIBS=`"$MPICC" --showme:link`
AC_SUBST([MPI_CPPFLAGS])
AC_SUBST([MPI_LIBS])

saved_CPPFLAGS=$CPPFLAGS
CPPFLAGS="$CPPFLAGS $MPI_CPPFLAGS"
AC_MSG_CHECKING([for Open MPI 4.1])
AC_COMPILE_IFELSE([AC_LANG_SOURCE([[#include <mpi.h>
                                    _Static_assert(OMPI_MAJOR_VERSION == 4 && OMPI_MINOR_VERSION == 1, "");]])],
                  [AC_MSG_RESULT([yes])],
                  [AC_MSG_ERROR([$MPICC is not Open MPI 4.1. Set MPICC to one that is.])])
AC_CHECK_HEADER([ompi/communicator/communicator.h], [],
                [AC_MSG_ERROR([Open MPI's internal headers do not compile. Install libopenmpi-dev, libevent-dev and libhwloc-dev, or build Open MPI --with-devel-headers.])],
                [#include <ompi_config.h>])
CPPFLAGS=$saved_CPPFLAGS
])
