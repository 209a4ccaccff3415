noinst_PROGRAMS += examples/allreduce examples/cg
examples_allreduce_SOURCES = examples/allreduce.c
examples_allreduce_LDADD = $(MPI_LIBS) $(CUDA_LIBS)

examples_cg_SOURCES = examples/cg.c examples/cg.h examples/example.c examples/example.h
nodist_examples_cg_SOURCES = examples/cg_kernels.image.c
examples_cg_LDADD = $(MPI_LIBS) $(CUDA_LIBS) -lm
examples/cg_kernels.fatbin: examples/cg.h

if HAVE_CUFFT
noinst_PROGRAMS += examples/fft
endif
examples_fft_SOURCES = examples/fft.c examples/example.c examples/example.h
examples_fft_LDADD = $(MPI_LIBS) $(CUDA_LIBS) $(CUFFT_LIBS) -lm

# The same for another MPI: make peer-cg peer-fft PEER_MPICC=PREFIX/bin/mpicc
peer_example = OMPI_CC='$(CC)' $(PEER_MPICC) $(CFLAGS) -D_GNU_SOURCE $(CUDA_CPPFLAGS) \
    -o examples/$@ $(srcdir)/examples/example.c
.PHONY: peer-cg peer-fft
peer-cg: examples/cg_kernels.image.c
	$(AM_V_GEN)$(peer_example) $(srcdir)/examples/cg.c examples/cg_kernels.image.c $(CUDA_LIBS) -lm
peer-fft:
	$(AM_V_GEN)$(peer_example) $(srcdir)/examples/fft.c $(CUDA_LIBS) $(CUFFT_LIBS) -lm

CLEANFILES += \
    examples/cg_kernels.fatbin examples/cg_kernels.image.c examples/peer-cg examples/peer-fft

EXTRA_DIST += \
    examples/cg_kernels.cu examples/train.py scripts/compare-applications \
    scripts/compare_lib/applications.py scripts/compare_lib/options.py

include tests/examples/Makefile.am
