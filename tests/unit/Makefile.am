# Tests of the engine's pure parts. They need no mpirun, GPU or simulator.
unit_tests = \
    tests/unit/bins tests/unit/channels tests/unit/decisions tests/unit/encoding \
    tests/unit/fragments tests/unit/halves tests/unit/layouts tests/unit/links tests/unit/lowering \
    tests/unit/plans tests/unit/schedules tests/unit/settings tests/unit/shots tests/unit/timing \
    tests/unit/traffic
check_PROGRAMS += $(unit_tests)
TESTS += $(unit_tests) tests/unit/layers.sh
EXTRA_DIST += scripts/check-layers tests/unit/layers.sh

check_LTLIBRARIES += tests/unit/libmodel.la
tests_unit_libmodel_la_SOURCES = \
    tests/unit/expect.h tests/unit/group.c tests/unit/group.h tests/unit/interpreter.c \
    tests/unit/interpreter.h tests/unit/model.c tests/unit/model.h tests/unit/planner.c \
    tests/unit/planner.h
model_libs = tests/unit/libmodel.la coll_gpu/libengine.la

tests_unit_bins_SOURCES = tests/unit/bins.c
tests_unit_bins_LDADD = coll_gpu/libengine.la

tests_unit_channels_SOURCES = tests/unit/channels.c
tests_unit_channels_LDADD = coll_gpu/libengine.la

tests_unit_decisions_SOURCES = tests/unit/decisions.c
tests_unit_decisions_LDADD = $(model_libs)

tests_unit_encoding_SOURCES = tests/unit/encoding.c
tests_unit_encoding_LDADD = coll_gpu/libengine.la

tests_unit_fragments_SOURCES = tests/unit/fragments.c
tests_unit_fragments_LDADD = $(model_libs)

tests_unit_halves_SOURCES = tests/unit/halves.c tests/half.h
tests_unit_halves_LDADD = coll_gpu/libengine.la

tests_unit_layouts_SOURCES = tests/unit/layouts.c
tests_unit_layouts_LDADD = coll_gpu/libengine.la

tests_unit_links_SOURCES = tests/unit/links.c
tests_unit_links_LDADD = $(model_libs)

tests_unit_lowering_SOURCES = tests/unit/lowering.c
tests_unit_lowering_LDADD = $(model_libs)

tests_unit_plans_SOURCES = tests/unit/plans.c
tests_unit_plans_LDADD = $(model_libs)

tests_unit_schedules_SOURCES = tests/unit/schedules.c
tests_unit_schedules_LDADD = $(model_libs)

tests_unit_settings_SOURCES = tests/unit/settings.c
tests_unit_settings_LDADD = coll_gpu/libengine.la

tests_unit_shots_SOURCES = tests/unit/shots.c
tests_unit_shots_LDADD = $(model_libs)

tests_unit_timing_SOURCES = tests/unit/timing.c tests/unit/cluster.c tests/unit/cluster.h
tests_unit_timing_LDADD = coll_gpu/libengine.la -lm
tests_unit_timing_LDFLAGS = \
    -Wl,--wrap=coll_gpu_pool_find,--wrap=coll_gpu_executor_encode,--wrap=coll_gpu_launch_end \
    -Wl,--wrap=coll_gpu_event_record,--wrap=coll_gpu_event_query,--wrap=coll_gpu_event_release

# The planner again, with a call at each basic block, by which the test counts its steps.
check_LTLIBRARIES += tests/unit/libcounted.la
tests_unit_libcounted_la_SOURCES = \
    coll_gpu/plan/fragment.c coll_gpu/plan/linear.c coll_gpu/plan/pairs.c coll_gpu/plan/plan.c \
    coll_gpu/plan/topology.c coll_gpu/plan/trees.c
tests_unit_libcounted_la_CFLAGS = $(AM_CFLAGS) -fsanitize-coverage=trace-pc
tests_unit_traffic_SOURCES = tests/unit/traffic.c tests/unit/cluster.c tests/unit/cluster.h
tests_unit_traffic_LDADD = tests/unit/libcounted.la
