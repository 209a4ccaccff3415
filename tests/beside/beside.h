/*
 * Tests of calls beside the program's own GPU work. Each runs on all ranks, with the context
 * current and the spinner open. The table in beside.c names them for the command line.
 */
#ifndef TESTS_BESIDE_H
#define TESTS_BESIDE_H

#include "call.h"
#include "tests/mpi/check.h"
#include "tests/mpi/job.h"

/* test_streams.c */
void test_non_blocking_stream(void);
void test_ordinary_stream(void);
void test_per_thread_stream(void);
void test_legacy_awaited(void);
void test_legacy_ignored(void);
void test_full_gpu(void);

/* test_banks.c: the last two need --threads */
void test_idle_banks(void);
void test_bank_for_request(void);
void test_bank_for_thread(void);
void test_channel_for_thread(void);

/* test_setup.c: each must be the first of its job */
void test_first_call(void);
void test_new_executors(void);

/* test_cleanup.c */
void test_communicators(void);
void test_requests(void);
void test_small_tables(void);
void test_large_tables(void);
void test_staged_sizes(void);
void test_reused_addresses(void);
void test_large_free(void);

/* test_capture.c */
void test_capture_non_blocking(void);
void test_capture_ordinary(void);
void test_capture_per_thread(void);

#endif
