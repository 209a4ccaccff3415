#!/usr/bin/env bash
# The property test on the concurrent protocol: by default under MPS, and forced for any memory.
# devices.sh has it by default on several GPUs.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/../common.sh"

if simulated || under_mps; then
    CUDA_SIM_MPS=1 property 6 120000 150 -- --churn --blocking
    expect_share concurrent 12
    # All ranks must begin and end each rest at the same call.
    CUDA_SIM_MPS=1 CUDA_SIM_PATIENCE_US=0 property 4 121000 150
    expect_share concurrent 1
    expect_share banked 10
fi

use_channels
shrink_small_bins
property 6 122000 150 "${small_bins[@]}" --mca coll_gpu_topology 0:0,0:1,0:2,0:0 -- --blocking
expect_share concurrent 25
CUDA_SIM_PATIENCE_US=0 property 5 123000 100 "${small_bins[@]}" -- --blocking
expect_share concurrent 25
property 5 124000 100 -- --blocking --neighbors
expect_share concurrent 25
