#!/usr/bin/env bash
# Stock Open MPI, on host buffers, vouches for the property test's reference.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/common.sh"

selection=(--mca coll ^gpu)
property 5 40000 400 -- --stock
