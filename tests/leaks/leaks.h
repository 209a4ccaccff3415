/*
 * The tests of what the component holds. Each runs on all ranks of the job, with device 0's context
 * current and the counters open. The table in leaks.c names them for the command line.
 */
#ifndef TESTS_LEAKS_H
#define TESTS_LEAKS_H

#include "spy.h"
#include "tests/mpi/check.h"
#include "tests/mpi/job.h"
#include "tests/mpi/trial.h"

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

/* A process lets this much freed memory stay mapped. A mapping counts as a block at least. */
#define ALLOWANCE_BYTES (64 * MIB)
#define BLOCK_BYTES (2 * MIB)
#define OVER_ALLOWANCE (ALLOWANCE_BYTES + BLOCK_BYTES)

/* The driver keeps small allocations together in blocks of 2 MiB; these have their own. */
#define BUFFER_BYTES (4 * MIB)

/* sharing.c */

/* Whether the job has the GPU to itself, so that its free memory tells something. */
extern bool gpu_is_ours;
size_t free_device_bytes(void);

CUdeviceptr allocate(size_t bytes);
CUdeviceptr allocate_from_pool(size_t bytes); /* which IPC cannot export */

/* Virtual memory. Only its mapping keeps a piece. */
CUdeviceptr reserve(size_t bytes);
void map_piece(CUdeviceptr address, size_t bytes, bool exportable);
CUdeviceptr allocate_virtual(size_t bytes); /* in one piece, which can be exported */
void free_virtual(CUdeviceptr buffer, size_t bytes);

#define ZERO_COPY PATH_SET(PATH_ZERO_COPY)
#define BANKED PATH_SET(PATH_BANKED)

/* Sums the ints in this many bytes in place, and checks them. All ranks must take the same path. */
path_t sum(CUdeviceptr buffer, size_t bytes, MPI_Comm comm, path_set_t allowed);
/*
 * Two short sums that must be zero-copy, so that some rank maps the others' buffers. A program that
 * used its buffers only once would come to have them banked.
 */
void share_on(CUdeviceptr buffer, MPI_Comm comm);
void share(CUdeviceptr buffer); /* on the world */
/* Shares a new buffer, and sees that it is mapped. No other is. */
CUdeviceptr share_new(size_t bytes);

/* A persistent zero-copy sum that has run once, and a further run of it. */
trial_t *make_persistent(void);
void run_again(trial_t *trial);

/* Sleeps, outside MPI, until this process has no more mappings than this. Returns the seconds. */
double await_mappings(long most);
/* Long enough for the reapers to close whatever they are going to. */
void let_reapers_work(void);

/* test_budget.c */
void test_budget(void);
void test_no_cache(void);
void test_own_mapping(void);
void test_shared_budget(void);
void test_kept_within_budget(void);
void test_working_set(void);
void test_overlapping_spans(void);
void test_spans_after_reset(void);
void test_own_gpus(void);

/* test_cache.c */
void test_freed(void);
void test_many_allocations(void);
void test_freed_under_request(void);
void test_freed_under_init(void);
void test_allowance(void);
void test_resets(void);
void test_empty_after_reset(void);
void test_recalled(void);
void test_refill(void);
void test_arenas(void);
void test_any_namespace(void);

/* test_communicators.c */
void test_cycles(void);
void test_live_communicators(void);
void test_segments(void);

/* test_datatypes.c */
void test_tables(void);
void test_sparse_staging(void);

/* test_scarcity.c */
void test_bounded_staging(void);
void test_running_out(void);
void test_no_bank_for_sums(void);
void test_no_host_bank(void);
void test_no_persistent_segment(void);
void test_full_device(void);

/* test_virtual.c */
void test_pieces(void);
void test_unmapped(void);
void test_absent_owner(void);
void test_no_socket(void);
void test_no_socket_once(void);

#endif
