#!/usr/bin/env bash
# Nonblocking and persistent calls that outgrow the bank copy beside their exchange.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/../common.sh"

small_bank=(--mca coll_gpu_bank_size 64k)

under_mps || use_simulator
CUDA_SIM_MPS=1 launch 2 tests/staging/staging overlap-by-default
CUDA_SIM_MPS=1 launch 3 "${small_bank[@]}" tests/staging/staging overlap

use_simulator
CUDA_SIM_DEVICES=3 launch 3 "${small_bank[@]}" tests/staging/staging overlap-on-own-gpus
