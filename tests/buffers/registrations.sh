#!/usr/bin/env bash
# Partly registered host buffers, and memory that changes between a persistent request's starts.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/../common.sh"

names=(partly-registered mixed-type reregistered reallocated remapped)

launch 3 tests/buffers/buffers "${names[@]}"
launch 3 --mca coll_gpu_bcast_algorithm unknown tests/buffers/buffers --unknown "${names[@]}"
launch 3 --mca coll_gpu_topology 0,0,1 tests/buffers/buffers --nodes "${names[@]}"
