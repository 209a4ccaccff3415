noinst_PROGRAMS += examples/allreduce examples/cg
examples_allreduce_SOURCES = examples/allreduce.c
examples_allreduce_LDADD = $(MPI_LIBS) $(CUDA_LIBS)

example_sources = examples/example.c examples/example_nccl.c
example_headers = examples/example.h examples/example_nccl.h

cg_sources = examples/cg.c examples/cg_mpi.c examples/cg_nccl.c
examples_cg_SOURCES = \
    $(cg_sources) examples/cg.h examples/cg_transport.h $(example_sources) $(example_headers)
nodist_examples_cg_SOURCES = examples/cg_kernels.image.c
examples_cg_LDADD = tools/libbench_mpi.la $(MPI_LIBS) $(CUDA_LIBS) -ldl -lm
examples/cg_kernels.fatbin: examples/cg.h

if HAVE_CUFFT
noinst_PROGRAMS += examples/fft
endif
examples_fft_SOURCES = examples/fft.c $(example_sources) $(example_headers)
examples_fft_LDADD = tools/libbench_mpi.la $(MPI_LIBS) $(CUDA_LIBS) $(CUFFT_LIBS) -ldl -lm

# The same for another MPI: make peer-cg peer-fft PEER_MPICC=PREFIX/bin/mpicc
peer_example = OMPI_CC='$(CC)' $(PEER_MPICC) $(CFLAGS) -D_GNU_SOURCE $(CUDA_CPPFLAGS) \
    -o examples/$@ $(example_sources:%=$(srcdir)/%) $(srcdir)/tools/bench/nccl_library.c
.PHONY: peer-cg peer-fft
peer-cg: examples/cg_kernels.image.c
	$(AM_V_GEN)$(peer_example) $(cg_sources:%=$(srcdir)/%) examples/cg_kernels.image.c \
	    $(CUDA_LIBS) -ldl -lm
peer-fft:
	$(AM_V_GEN)$(peer_example) $(srcdir)/examples/fft.c $(CUDA_LIBS) $(CUFFT_LIBS) -ldl -lm

CLEANFILES += \
    examples/cg_kernels.fatbin examples/cg_kernels.image.c examples/peer-cg examples/peer-fft

EXTRA_DIST += \
    examples/cg_kernels.cu examples/ddp.py examples/train.py examples/training.py \
    scripts/compare-applications scripts/compare_lib/applications.py scripts/compare_lib/options.py

include tests/examples/Makefile.am
