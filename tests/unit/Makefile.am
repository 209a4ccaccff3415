# Tests of the engine's pure parts. They need no mpirun, GPU or simulator.
unit_tests = \
    tests/unit/encoding tests/unit/fragments tests/unit/halves tests/unit/layouts tests/unit/links \
    tests/unit/plans tests/unit/schedules tests/unit/settings tests/unit/traffic
check_PROGRAMS += $(unit_tests)
TESTS += $(unit_tests)

tests_unit_encoding_SOURCES = tests/unit/encoding.c tests/unit/expect.h
tests_unit_encoding_LDADD = coll_gpu/libengine.la

tests_unit_halves_SOURCES = tests/unit/halves.c tests/unit/expect.h tests/half.h
tests_unit_halves_LDADD = coll_gpu/libengine.la

tests_unit_layouts_SOURCES = tests/unit/layouts.c tests/unit/expect.h
tests_unit_layouts_LDADD = coll_gpu/libengine.la

tests_unit_links_SOURCES = \
    tests/unit/links.c tests/unit/expect.h tests/unit/model.c tests/unit/model.h
tests_unit_links_LDADD = coll_gpu/libengine.la

tests_unit_fragments_SOURCES = \
    tests/unit/fragments.c tests/unit/expect.h tests/unit/model.c tests/unit/model.h
tests_unit_fragments_LDADD = coll_gpu/libengine.la

tests_unit_plans_SOURCES = \
    tests/unit/plans.c tests/unit/expect.h tests/unit/model.c tests/unit/model.h \
    tests/unit/planner.h
tests_unit_plans_LDADD = coll_gpu/libengine.la

tests_unit_schedules_SOURCES = \
    tests/unit/schedules.c tests/unit/expect.h tests/unit/model.c tests/unit/model.h \
    tests/unit/planner.h
tests_unit_schedules_LDADD = coll_gpu/libengine.la

tests_unit_settings_SOURCES = tests/unit/settings.c tests/unit/expect.h
tests_unit_settings_LDADD = coll_gpu/libengine.la

tests_unit_traffic_SOURCES = tests/unit/traffic.c tests/unit/expect.h
tests_unit_traffic_LDADD = coll_gpu/libengine.la
tests_unit_traffic_LDFLAGS = -Wl,--wrap=qsort_r
