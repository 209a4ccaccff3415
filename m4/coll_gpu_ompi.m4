# COLL_GPU_OMPI: finds Open MPI through its compiler wrapper, and its internal headers.
# Sets MPIRUN, OMPI_INFO, MPI_CPPFLAGS and MPI_LIBS; and for mca/, OMPI_CPPFLAGS and OMPI_LIBS,
# which names no library that only one series has.
AC_DEFUN([COLL_GPU_OMPI], [
_COLL_GPU_OMPI_INSTALLATION
_COLL_GPU_OMPI_HEADERS
])

# _COLL_GPU_FOLDER(OPTION, VARIABLE): makes the option's value, if it has one, an absolute path.
AC_DEFUN([_COLL_GPU_FOLDER], [
AS_IF([test "${$2+set}" = set],
      [AS_IF([test ! -d "$$2"], [AC_MSG_ERROR([$1 needs a folder, and "$$2" is none.])])
       $2=`CDPATH= cd -- "$$2" && pwd`
       AS_CASE([$$2], [*' '*], [AC_MSG_ERROR([$1: make cannot take a path with a blank. Name a symbolic link to it.])])])
])

# _COLL_GPU_OMPI_SERIES(VARIABLE): such as 5.0, by the headers that CPPFLAGS finds.
AC_DEFUN([_COLL_GPU_OMPI_SERIES], [
AC_LANG_CONFTEST([AC_LANG_SOURCE([[#include <mpi.h>
series OMPI_MAJOR_VERSION OMPI_MINOR_VERSION]])])
$1=`$CC -E -P $CPPFLAGS conftest.c 2>&AS_MESSAGE_LOG_FD | sed -n 's/^series \(.*\) /\1./p'`
rm -f conftest.c
])

AC_DEFUN([_COLL_GPU_OMPI_INSTALLATION], [
AC_ARG_VAR([MPICC], [Open MPI's C compiler wrapper])
AC_ARG_WITH([ompi],
            [AS_HELP_STRING([--with-ompi=PREFIX],
                            [the Open MPI to build for, test with and install into
                             (default: that of the mpicc on the path)])])
_COLL_GPU_FOLDER([--with-ompi], [with_ompi])
AS_IF([test -n "$with_ompi"], [MPICC=$with_ompi/bin/mpicc])
mpicc_name=${MPICC:-mpicc}
AC_PATH_PROG([MPICC], [$mpicc_name])
AS_IF([test ! -x "$MPICC"],
      [AC_MSG_ERROR([Open MPI's $mpicc_name was not found.
On Debian or Ubuntu install libopenmpi-dev. Name another installation by --with-ompi=PREFIX.])],
      [! "$MPICC" --showme:version 2>&1 | grep -q 'Open MPI'],
      [AC_MSG_ERROR([$MPICC is not Open MPI's, or does not run.
Name Open MPI by --with-ompi=PREFIX, or on Debian or Ubuntu by MPICC=mpicc.openmpi.])])
ompi_bindir=`AS_DIRNAME(["$MPICC"])`
AC_PATH_PROG([MPIRUN], [mpirun], [mpirun], [$ompi_bindir:$PATH])
AC_PATH_PROG([OMPI_INFO], [ompi_info], [], [$ompi_bindir:$PATH])
AS_IF([test ! -x "$OMPI_INFO"],
      [AC_MSG_ERROR([Open MPI's ompi_info was not found. On Debian or Ubuntu install openmpi-bin.])])

for dir in `"$MPICC" --showme:incdirs`; do
    MPI_CPPFLAGS="$MPI_CPPFLAGS -isystem $dir"
done
MPI_LIBS=`"$MPICC" --showme:link`
AC_SUBST([MPI_CPPFLAGS])
AC_SUBST([MPI_LIBS])
AC_SUBST([OMPI_LIBS], ["`"$MPICC" --showme:link | sed 's/ -lopen_mpi//'`"])

saved_CPPFLAGS=$CPPFLAGS
CPPFLAGS="$MPI_CPPFLAGS $CPPFLAGS"
AC_MSG_CHECKING([for Open MPI's series])
_COLL_GPU_OMPI_SERIES([ompi_series])
AC_MSG_RESULT([$ompi_series])
AS_CASE([$ompi_series], [4.1 | 5.0 | 6.0], [],
        [[[0-9]]*], [AC_MSG_ERROR([$MPICC is of Open MPI $ompi_series. Name a 4.1, 5.0 or 6.0 by --with-ompi=PREFIX.])],
        [AC_MSG_ERROR([Open MPI's mpi.h was not found. On Debian or Ubuntu install libopenmpi-dev.])])
CPPFLAGS=$saved_CPPFLAGS
])

# Tells headers that are absent from those that the compiler rejects, by its first error.
AC_DEFUN([_COLL_GPU_OMPI_BAD_HEADERS], [
AC_LANG_CONFTEST([AC_LANG_SOURCE([[#include <ompi_config.h>
#include <ompi/communicator/communicator.h>]])])
cc_said=`LC_ALL=C $CC -c $CFLAGS $CPPFLAGS conftest.c 2>&1 | grep error | sed 1q`
AS_CASE([$cc_said],
        [conftest.c:*], [AC_MSG_ERROR([Open MPI's internal headers are missing: $MPICC was installed without them.
Build with scripts/setup, which gets them. Or run scripts/ompi-source, and add the --with-ompi-src that it prints.])],
        [AC_MSG_ERROR([Open MPI's internal headers do not compile:
$cc_said
They need those of libevent, hwloc and PMIx. Name their folders in CPPFLAGS, or on Debian or Ubuntu
install libevent-dev, libhwloc-dev, libpmix-dev and pkg-config.])])
])

AC_DEFUN([_COLL_GPU_OMPI_HEADERS], [
AC_ARG_WITH([ompi-src],
            [AS_HELP_STRING([--with-ompi-src=DIR],
                            [a configured source tree of that Open MPI, if it was installed without
                             its internal headers; scripts/ompi-source makes one])])
_COLL_GPU_FOLDER([--with-ompi-src], [with_ompi_src])
AS_IF([test -n "$with_ompi_src"],
      [AS_IF([test ! -f "$with_ompi_src/opal/include/opal_config.h" && test ! -f "$with_ompi_src/opal_config.h"],
             [AC_MSG_ERROR([$with_ompi_src is not a configured source tree of Open MPI. scripts/ompi-source makes one.])])
       # Open MPI's own folders, and those of the copies of PMIx, hwloc and libevent that it may use.
       for dir in "$with_ompi_src"/. "$with_ompi_src"/o*/include "$with_ompi_src"/3rd-party/openpmix/include \
           "$with_ompi_src"/3rd-party/hwloc-*/include "$with_ompi_src"/3rd-party/libevent-*/include \
           "$with_ompi_src"/opal/mca/hwloc/*/hwloc/include "$with_ompi_src"/opal/mca/event/*/libevent \
           "$with_ompi_src"/opal/mca/event/*/libevent/include; do
           # 4.1 keeps its copy of libevent when it takes the system's, but leaves it unconfigured.
           AS_CASE([$dir], [*/opal/mca/event/*],
                   [grep -qs 'define MCA_event_IMPLEMENTATION_HEADER.*/external/' \
                        "$with_ompi_src/opal/include/opal_config.h" && continue])
           AS_IF([test -d "$dir"], [OMPI_CPPFLAGS="$OMPI_CPPFLAGS -isystem $dir"])
       done])

# From 5.0 on the headers include PMIx's, whose folder the wrapper does not name.
for flag in `pkg-config --cflags-only-I pmix 2>/dev/null`; do
    OMPI_CPPFLAGS="$OMPI_CPPFLAGS -idirafter ${flag@%:@-I}"
done
AC_SUBST([OMPI_CPPFLAGS])

saved_CPPFLAGS=$CPPFLAGS
CPPFLAGS="$OMPI_CPPFLAGS $MPI_CPPFLAGS $CPPFLAGS -idirafter $srcdir/mca/stand_in"
AC_CHECK_HEADER([ompi/communicator/communicator.h], [], [_COLL_GPU_OMPI_BAD_HEADERS], [#include <ompi_config.h>])
_COLL_GPU_OMPI_SERIES([ompi_header_series])
AS_IF([test "$ompi_header_series" != "$ompi_series"],
      [AC_MSG_ERROR([$with_ompi_src holds Open MPI $ompi_header_series, but $MPICC is of $ompi_series. scripts/ompi-source makes a tree that fits.])])
CPPFLAGS=$saved_CPPFLAGS
])
