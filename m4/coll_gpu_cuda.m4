# COLL_GPU_CUDA: finds the CUDA Toolkit through nvcc.
# Sets NVCC, BIN2C, NVCC_ARCHS, CUDA_CPPFLAGS and CUDA_LIBS (the driver's link stub).
AC_DEFUN([COLL_GPU_CUDA], [
AC_ARG_VAR([NVCC], [the CUDA compiler])
AC_ARG_VAR([NVCCFLAGS], [more flags for the CUDA compiler])
AC_PATH_PROG([NVCC], [nvcc], [], [$PATH:/usr/local/cuda/bin])
AS_IF([test -z "$NVCC"],
      [AC_MSG_ERROR([nvcc was not found. Install the CUDA Toolkit, 12.4 or later, or set NVCC.])])
cuda_bindir=`readlink -f "$NVCC"`
cuda_bindir=`AS_DIRNAME(["$cuda_bindir"])`
cuda_home=`AS_DIRNAME(["$cuda_bindir"])`
AC_PATH_PROG([BIN2C], [bin2c], [bin2c], [$cuda_bindir:$PATH])

# Naming /usr/include again would break the C++ library's #include_next.
AS_IF([test "$cuda_home" != /usr], [CUDA_CPPFLAGS="-isystem $cuda_home/include"])
AC_SUBST([CUDA_CPPFLAGS])
AC_SUBST([CUDA_LIBS], ["-L$cuda_home/lib64/stubs -lcuda"])

saved_CPPFLAGS=$CPPFLAGS
CPPFLAGS="$CPPFLAGS $CUDA_CPPFLAGS"
AC_CHECK_DECL([cuFuncLoad], [],
              [AC_MSG_ERROR([the CUDA Toolkit in $cuda_home is older than 12.4, or has no cuda.h.])],
              [#include <cuda.h>])
CPPFLAGS=$saved_CPPFLAGS

AC_ARG_WITH([cuda-arch],
            [AS_HELP_STRING([--with-cuda-arch=LIST],
                            [compute capabilities to build for, such as 80,90; the last also gets PTX
                             for newer cards (default: the toolkit's oldest from 70 on, 80 and 90)])],
            [],
            [with_cuda_arch=`"$NVCC" --list-gpu-code | grep -m1 'sm_7'`,80,90])
for arch in `echo "$with_cuda_arch" | sed 's/sm_//g; s/\.//g; s/[[,;]]/ /g'`; do
    AS_IF([! "$NVCC" --list-gpu-code | grep -qx "sm_$arch"],
          [AC_MSG_ERROR([--with-cuda-arch: $NVCC cannot build for "$arch". See nvcc --list-gpu-code.])])
    NVCC_ARCHS="$NVCC_ARCHS -gencode arch=compute_$arch,code=sm_$arch"
done
AC_SUBST([NVCC_ARCHS], ["$NVCC_ARCHS -gencode arch=compute_$arch,code=compute_$arch"])
])
