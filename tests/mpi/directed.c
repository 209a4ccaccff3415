/* Runs the directed tests that the command line names, in one job to pay CUDA's start-up once. */
#include "directed.h"

#include "menu.h"

#include <string.h>

static const named_test_t tests[] = {
    {"every-type-and-op", test_every_type_and_op},
    {"every-collective", test_every_collective},
    {"intercommunicators", test_intercommunicators},
    {"neighborhoods", test_neighborhoods},
    {"halo", test_halo},
    {"irregular-types", test_irregular_types},
    {"tables-of-split-pairs", test_tables_of_split_pairs},
    {"irregular-in-banks", test_irregular_in_banks},
    {"upload-passes-stuck-launch", test_upload_passes_stuck_launch},
    {"table-in-two-contexts", test_table_in_two_contexts},
    {"component-runs-ahead", test_component_runs_ahead},
    {"isolated-rank", test_isolated_rank},
    {"empty-component", test_empty_component},
    {"components-differ-in-memory", test_components_differ_in_memory},
    {"neighbors-in-flight", test_neighbors_in_flight},
    {"host-neighbors", test_host_neighbors},
    {"isolated-request", test_isolated_request},
    {"longer-receive", test_longer_receive},
    {"mismatched-neighbors", test_mismatched_neighbors},
    {"neighbor-timeouts", test_neighbor_timeouts},
    {"many-edges", test_many_edges},
    {"empty-calls", test_empty_calls},
    {"mismatched-calls", test_mismatched_calls},
    {"mismatched-agreement", test_mismatched_agreement},
    {"overruns", test_overruns},
    {"timeouts", test_timeouts},
    {"stranded", test_stranded},
    {"stranded-request", test_stranded_request},
    {"stopped-in-line", test_stopped_in_line},
    {"strictness", test_strictness},
    {"timed-calls", test_timed_calls},
    {"reused-address", test_reused_address},
    {"long-banked-copies", test_long_banked_copies},
    {"many-bankfuls", test_many_bankfuls},
    {"repeated-calls", test_repeated_calls},
    {"default-stream", test_default_stream},
    {"past-4-gib", test_past_4_gib},
    {"reproducible-sums", test_reproducible_sums},
    {"sums-by-gpu", test_sums_by_gpu},
    {"sums-ignore-size", test_sums_ignore_size},
    {"sums-ignore-protocol", test_sums_ignore_protocol},
    {"halves", test_halves},
    {"halves-on-channels", test_halves_on_channels},
    {"halves-in-steps", test_halves_in_steps},
    {"halves-refused", test_halves_refused},
    {"network-collectives", test_network_collectives},
    {"network-fallbacks", test_network_fallbacks},
    {"network-bytes", test_network_bytes},
    {"network-in-flight", test_network_in_flight},
    {"network-overlap", test_network_overlap},
    {"network-empty-rank", test_network_empty_rank},
    {"changing-gpus", test_changing_gpus},
    {"over-pcie", test_over_pcie},
    {"over-host", test_over_host},
    {"linked-pairs", test_linked_pairs},
    {"silent-owner", test_silent_owner},
    {"probe-at-exit", test_probe_at_exit},
    {"no-ipc", test_no_ipc},
    {"start-ignores-peers", test_start_ignores_peers},
    {"start-ignores-gpu", test_start_ignores_gpu},
    {"many-outstanding", test_many_outstanding},
    {"persistent-orders", test_persistent_orders},
    {"mixed-traffic", test_mixed_traffic},
    {"idup-in-flight", test_idup_in_flight},
    {"later-work-is-not-awaited", test_later_work_is_not_awaited},
    {"start-uploads-no-table", test_start_uploads_no_table},
    {"sleeping-executor", test_sleeping_executor},
    {"concurrent-threads", test_concurrent_threads},
    {"threads-on-channels", test_threads_on_channels},
    {"no-current-context", test_no_current_context},
    {"own-context", test_own_context},
    {"foreign-context", test_foreign_context},
    {"late-receiver", test_late_receiver},
    {"pairwise-routes", test_pairwise_routes},
    {"pairwise-in-flight", test_pairwise_in_flight},
    {"nearest-holder", test_nearest_holder},
    {"sequential-memory", test_sequential_memory},
    {"extra-topo", test_extra_topo},
    {"memsync", test_memsync},
    {"new-buffers", test_new_buffers},
    {"settings-differ", test_settings_differ},
    {"bad-value-written", test_bad_value_written},
    {"bin-boundaries", test_bin_boundaries},
    {"kinds-for-report", test_kinds_for_report},
    {"calls-for-report", test_calls_for_report},
    {NULL, NULL},
};

path_t run_on_world(const scenario_t *scenario)
{
    check_case("%s", scenario_describe(scenario));
    if (scenario->topology == INTRA) {
        return trial_run(scenario, MPI_COMM_WORLD, scenario->ranks > 1 ? world_rank() : 0);
    }
    MPI_Comm comm = scenario_communicator(scenario, MPI_COMM_WORLD);
    const path_t path = trial_run(scenario, comm, world_rank());
    CHECK_MPI(MPI_Comm_free(&comm));
    return path;
}

static const char usage[] = "usage: mpirun -n RANKS --mca coll gpu directed [--spread] TEST...\n"
                            "RANKS is 2 to 9. --spread deals them out over all devices.\n";

static int thread_level(char **names)
{
    static const char *const threaded[] = {"concurrent-threads", "threads-on-channels",
                                           "no-current-context", NULL};
    while (*names && menu_index(threaded, *names) < 0) {
        names++;
    }
    return *names ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
}

int main(int argc, char **argv)
{
    const bool spread = argc > 1 && strcmp(argv[1], "--spread") == 0;
    char **names = argv + 1 + spread;
    menu_require(tests, names, usage);

    check_init(thread_level(names));
    CHECK(world_size() >= 2 && world_size() <= MAX_RANKS);
    gpu_open(spread ? world_rank() : 0);
    paths_open();
    menu_run_all(tests, names);
    check_case("shutdown");
    paths_close();
    gpu_close();
    return MPI_Finalize();
}
