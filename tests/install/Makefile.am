install_tests = tests/install/architectures.sh tests/install/conda.sh tests/install/configure.sh
TESTS += $(install_tests)
EXTRA_DIST += $(install_tests)
