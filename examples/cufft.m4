# Looks for cuFFT, which only examples/fft needs, in the Toolkit that COLL_GPU_CUDA found.
# Sets CUFFT_LIBS and the conditional HAVE_CUFFT.
CUFFT_LIBS=-lcufft
AS_IF([test "$cuda_home" != /usr],
      [CUFFT_LIBS="-L$cuda_libdir -Wl,-rpath,$cuda_libdir $CUFFT_LIBS"])
AC_SUBST([CUFFT_LIBS])

saved_CPPFLAGS=$CPPFLAGS
saved_LIBS=$LIBS
CPPFLAGS="$CPPFLAGS $CUDA_CPPFLAGS"
LIBS="$CUFFT_LIBS $LIBS"
AC_MSG_CHECKING([for cuFFT, for the FFT example])
AC_LINK_IFELSE([AC_LANG_PROGRAM([#include <cufft.h>], [return cufftDestroy(0);])],
               [have_cufft=yes], [have_cufft=no])
AC_MSG_RESULT([$have_cufft])
CPPFLAGS=$saved_CPPFLAGS
LIBS=$saved_LIBS
AM_CONDITIONAL([HAVE_CUFFT], [test "$have_cufft" = yes])
