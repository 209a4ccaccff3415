/*
 * The directed tests. Each runs on all ranks of the job, with its device's context current and the
 * counters open, and leaves it so. The table in directed.c names them for the command line.
 */
#ifndef TESTS_DIRECTED_H
#define TESTS_DIRECTED_H

#include "check.h"
#include "job.h"
#include "trial.h"

/* Ints in a block, for either side of the default limit between the bins of 3 ranks or more. */
enum {
    SMALL_COUNT = 100,
    LARGE_COUNT = 90001
};

/* Runs a scenario that spans the job on a communicator of its own, and returns the path. */
path_t run_on_world(const scenario_t *scenario);

/* test_algorithms.c */
void test_late_receiver(void);
void test_pairwise_routes(void);
void test_pairwise_in_flight(void);
void test_nearest_holder(void);
void test_sequential_memory(void);
void test_extra_topo(void);
void test_memsync(void);
void test_settings_differ(void);
void test_bad_value_written(void);

/* test_components.c */
void test_component_runs_ahead(void);
void test_isolated_rank(void);
void test_empty_component(void);
void test_components_differ_in_memory(void);
void test_neighbors_in_flight(void);
void test_host_neighbors(void);
void test_isolated_request(void);
void test_longer_receive(void);
void test_mismatched_neighbors(void);
void test_neighbor_timeouts(void);
void test_many_edges(void);

/* test_coverage.c */
void test_every_type_and_op(void);
void test_every_collective(void);
void test_intercommunicators(void);
void test_neighborhoods(void);
void test_empty_calls(void);

/* test_halves.c */
void test_halves(void);
void test_halves_on_channels(void);
void test_halves_in_steps(void);
void test_halves_refused(void);

/* test_halo.c */
void test_halo(void);

/* test_irregular.c */
void test_irregular_types(void);
void test_tables_of_split_pairs(void);
void test_irregular_in_banks(void);
void test_upload_passes_stuck_launch(void);
void test_table_in_two_contexts(void);

/* test_links.c */
void test_over_pcie(void);
void test_over_host(void);
void test_linked_pairs(void);
void test_silent_owner(void);
void test_probe_at_exit(void);

/* test_memory.c */
void test_reused_address(void);
void test_new_buffers(void);
void test_long_banked_copies(void);
void test_many_bankfuls(void);
void test_repeated_calls(void);
void test_default_stream(void);
void test_past_4_gib(void);

/* test_mistakes.c */
void test_mismatched_calls(void);
void test_mismatched_agreement(void);
void test_overruns(void);
void test_timeouts(void);
/* Collective. A loaded trial on a new communicator whose calls time out after 100 ms. */
trial_t *impatient_trial(const scenario_t *scenario, bool set_up);
void test_stranded(void);
void test_stranded_request(void);
void test_stopped_in_line(void);
void test_strictness(void);

/* test_network.c */
void test_network_collectives(void);
void test_network_fallbacks(void);
void test_network_bytes(void);
void test_network_in_flight(void);
void test_network_overlap(void);
void test_network_empty_rank(void);
void test_changing_gpus(void);
void test_no_ipc(void);

/* test_sums.c */
void test_reproducible_sums(void);
void test_sums_by_gpu(void);
void test_sums_ignore_size(void);
void test_sums_ignore_protocol(void);

/* test_progress.c */
void test_start_ignores_peers(void);
void test_start_ignores_gpu(void);
void test_later_work_is_not_awaited(void);
void test_start_uploads_no_table(void);
void test_many_outstanding(void);
void test_persistent_orders(void);
void test_mixed_traffic(void);
void test_idup_in_flight(void);
void test_sleeping_executor(void);

/* test_threads.c */
void test_concurrent_threads(void);
void test_threads_on_channels(void);
void test_no_current_context(void);
void test_foreign_context(void);
void test_own_context(void);

/* test_report.c */
void test_bin_boundaries(void);
void test_kinds_for_report(void);
void test_calls_for_report(void);
void test_timed_calls(void);

#endif
