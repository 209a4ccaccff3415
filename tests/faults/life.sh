#!/usr/bin/env bash
# CUDA starts late and ends early, handles are freed in flight, and ranks fork.
# shellcheck source=tests/faults/routes.sh
. "$(dirname "$0")/routes.sh"

# The program must be the first to start CUDA.
forgo_cuda_support

on_every_route tests/faults/life late-cuda,freed-in-flight,fork,finalize-after-cuda
CUDA_LAUNCH_BLOCKING=1 on_every_route tests/faults/life other-device,finalize-before-cuda
