# The engine and the collectives. They link no MPI or CUDA library.
noinst_LTLIBRARIES += coll_gpu/libengine.la
coll_gpu_libengine_la_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden
coll_gpu_libengine_la_LIBADD = -ldl
coll_gpu_libengine_la_SOURCES = \
    allgather/allgather.c \
    allgather/allgather.h \
    allreduce/allreduce.c \
    allreduce/allreduce.h \
    alltoall/alltoall.c \
    alltoall/alltoall.h \
    barrier/barrier.c \
    barrier/barrier.h \
    bcast/bcast.c \
    bcast/bcast.h \
    coll_gpu/call/call.c \
    coll_gpu/call/call.h \
    coll_gpu/call/collective.h \
    coll_gpu/engine.c \
    coll_gpu/engine.h \
    coll_gpu/meeting/lane.c \
    coll_gpu/meeting/lane.h \
    coll_gpu/meeting/meeting.c \
    coll_gpu/meeting/meeting.h \
    coll_gpu/meeting/post.h \
    coll_gpu/meeting/setup.c \
    coll_gpu/meeting/setup.h \
    coll_gpu/memory/bank.c \
    coll_gpu/memory/bank.h \
    coll_gpu/memory/host.c \
    coll_gpu/memory/host.h \
    coll_gpu/memory/ipc.c \
    coll_gpu/memory/ipc.h \
    coll_gpu/memory/survey.c \
    coll_gpu/memory/survey.h \
    coll_gpu/operation/banked.c \
    coll_gpu/operation/describe.c \
    coll_gpu/operation/election.c \
    coll_gpu/operation/exchange.c \
    coll_gpu/operation/executor.c \
    coll_gpu/operation/meet.c \
    coll_gpu/operation/operation.c \
    coll_gpu/operation/operation.h \
    coll_gpu/operation/persistent.c \
    coll_gpu/operation/staging.c \
    coll_gpu/operation/staging.h \
    coll_gpu/operation/stock.c \
    coll_gpu/operation/streaming.c \
    coll_gpu/operation/streams.c \
    coll_gpu/operation/terms.c \
    coll_gpu/plan/arithmetic.h \
    coll_gpu/plan/batch.h \
    coll_gpu/plan/encode.c \
    coll_gpu/plan/encode.h \
    coll_gpu/plan/layout.c \
    coll_gpu/plan/layout.h \
    coll_gpu/plan/party.h \
    coll_gpu/plan/plan.c \
    coll_gpu/plan/plan.h \
    coll_gpu/reason.h \
    coll_gpu/report.c \
    coll_gpu/report.h \
    coll_gpu/services.h \
    coll_gpu/settings.c \
    coll_gpu/settings.h \
    coll_gpu/util.h \
    gather/gather.c \
    gather/gather.h \
    reduce/reduce.c \
    reduce/reduce.h \
    reduce/reduce_local.c \
    reduce/reduce_scatter.c \
    reduce/scan.c \
    scatter/scatter.c \
    scatter/scatter.h

include coll_gpu/cuda/Makefile.am
