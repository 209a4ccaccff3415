noinst_PROGRAMS += examples/allreduce
examples_allreduce_SOURCES = examples/allreduce.c
examples_allreduce_LDADD = $(MPI_LIBS) $(CUDA_LIBS)
