# COLL_GPU_CUDA: finds the CUDA Toolkit through nvcc.
# Sets NVCC, BIN2C, NVCC_ARCHS, CUDA_CPPFLAGS and CUDA_LIBS (the driver's link stub).
AC_DEFUN([COLL_GPU_CUDA], [
AC_ARG_VAR([NVCC], [the CUDA compiler])
AC_ARG_VAR([NVCCFLAGS], [more flags for the CUDA compiler])
nvcc_name=${NVCC:-nvcc}
AC_PATH_PROG([NVCC], [$nvcc_name], [], [$PATH:/usr/local/cuda/bin])
AS_IF([test ! -x "$NVCC"], [_COLL_GPU_CUDA_LACKS([$nvcc_name was not found.])])
cuda_bindir=`readlink -f "$NVCC"`
cuda_bindir=`AS_DIRNAME(["$cuda_bindir"])`
cuda_home=`AS_DIRNAME(["$cuda_bindir"])`
cuda_libdir=$cuda_home/lib64

# conda-forge and NVIDIA's HPC SDK keep nvcc apart from the rest, so it is asked where that is.
AS_IF([test ! -f "$cuda_home/include/cuda.h"],
      [nvcc_plan=`"$NVCC" $NVCCFLAGS --dryrun -E -x cu /dev/null 2>&1`
       nvcc_target=`echo "$nvcc_plan" | sed -n 's|^.. INCLUDES="-I\([[^"]]*\)/include".*|\1|p' | sed 1q`
       nvcc_here=`echo "$nvcc_plan" | sed -n 's/^.. _HERE_=//p' | sed 1q`
       AS_IF([test -f "$nvcc_target/include/cuda.h"],
             [cuda_home=`CDPATH= cd -P -- "$nvcc_target" && pwd`
              cuda_libdir=$cuda_home/lib
              cuda_bindir=$nvcc_here:$cuda_bindir])])
AS_CASE([$NVCC$cuda_home], [*' '*],
        [AC_MSG_ERROR([make cannot take the CUDA Toolkit in "$cuda_home", whose path has a blank. Move it.])])
AC_PATH_PROG([BIN2C], [bin2c], [], [$cuda_bindir:$PATH])
AS_IF([test ! -x "$BIN2C"], [_COLL_GPU_CUDA_LACKS([bin2c was not found in $cuda_bindir.])])

# Naming /usr/include again would break the C++ library's #include_next.
AS_IF([test "$cuda_home" != /usr], [CUDA_CPPFLAGS="-isystem $cuda_home/include"])
AC_SUBST([CUDA_CPPFLAGS])
AC_SUBST([CUDA_LIBS], ["-L$cuda_libdir/stubs -lcuda"])

saved_CPPFLAGS=$CPPFLAGS
saved_LIBS=$LIBS
CPPFLAGS="$CPPFLAGS $CUDA_CPPFLAGS"
LIBS="$CUDA_LIBS $LIBS"
AC_CHECK_HEADER([cuda.h], [], [_COLL_GPU_CUDA_LACKS([cuda.h was not found in $cuda_home/include.])], [ ])
AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[#include <cuda.h>
#if CUDA_VERSION < 12040
#error too old
#endif]])],
                  [], [_COLL_GPU_CUDA_LACKS([the CUDA Toolkit in $cuda_home is too old.])])
AC_CHECK_HEADER([nvtx3/nvToolsExt.h], [], [_COLL_GPU_CUDA_LACKS([NVTX's headers were not found.])], [ ])
AC_CHECK_FUNC([cuInit], [], [_COLL_GPU_CUDA_LACKS([libcuda.so was not found in $cuda_libdir/stubs.])])
CPPFLAGS=$saved_CPPFLAGS
LIBS=$saved_LIBS

# nvcc's headers refuse a host compiler that is too new for it, so preprocessing is enough.
AC_MSG_CHECKING([whether nvcc finds its host compiler and CCCL])
echo '#include <cuda/std/version>' >conftest.cu
# nvcc takes the gcc on the path, and that of conda-forge's c-compiler has no C++.
AS_IF([! echo "$NVCCFLAGS" | grep -q -e -ccbin -e --compiler-bindir &&
       ! gcc -E -x c++ /dev/null >/dev/null 2>&1 && g++ -E -x c++ /dev/null >/dev/null 2>&1],
      [NVCCFLAGS="$NVCCFLAGS -ccbin g++"])
AS_IF([! "$NVCC" -std=c++17 $NVCCFLAGS -E conftest.cu >/dev/null 2>conftest.err],
      [nvcc_said=`grep . conftest.err | head -n 5`
       AC_MSG_ERROR([$NVCC cannot compile:
$nvcc_said
Name a host compiler that it supports, as in NVCCFLAGS='-ccbin g++-12'. If a header is missing, install the whole CUDA Toolkit.])])
rm -f conftest.cu conftest.err
AC_MSG_RESULT([yes])

AC_ARG_WITH([cuda-arch],
            [AS_HELP_STRING([--with-cuda-arch=LIST],
                            [compute capabilities to build for, such as 80,90; the last also gets PTX
                             for newer cards (default: the toolkit's oldest from 70 on, 80, 90, and 100 and 120
                             if it has them)])],
            [],
            [with_cuda_arch=`"$NVCC" --list-gpu-code | grep -m1 'sm_7'`,80,90
             for arch in 100 120; do
                 "$NVCC" --list-gpu-code | grep -qx "sm_$arch" && with_cuda_arch=$with_cuda_arch,$arch
             done])
for arch in `echo "$with_cuda_arch" | sed 's/sm_//g; s/\.//g; s/[[,;]]/ /g'`; do
    AS_IF([! "$NVCC" --list-gpu-code | grep -qx "sm_$arch"],
          [AC_MSG_ERROR([--with-cuda-arch: $NVCC cannot build for "$arch". See nvcc --list-gpu-code.])])
    NVCC_ARCHS="$NVCC_ARCHS -gencode arch=compute_$arch,code=sm_$arch"
done
AC_SUBST([NVCC_ARCHS], ["$NVCC_ARCHS -gencode arch=compute_$arch,code=compute_$arch"])
])

# _COLL_GPU_CUDA_LACKS(MESSAGE)
AC_DEFUN([_COLL_GPU_CUDA_LACKS], [AC_MSG_ERROR([$1
Install the whole CUDA Toolkit, 12.4 or later, from https://developer.nvidia.com/cuda-downloads, or name one by NVCC=PREFIX/bin/nvcc.])])
