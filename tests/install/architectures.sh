#!/usr/bin/env bash
# By default configure builds for Blackwell too, where the Toolkit can, and adds PTX for the newest.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/../common.sh"

real=$(realpath "$(sed -n 's/^NVCC = //p' Makefile)")
eval "given=($(./config.status --config))"
options=()
# shellcheck disable=SC2154 # set by the eval
for option in "${given[@]}"; do
    [[ $option == --with-cuda-arch* ]] || options+=("$option")
done
cd "$scratch"

# Autoconf refuses a source tree that has been built in.
mkdir -p source build cuda/bin
ln -s "$tests"/../{LICENSE,config,configure,mca} source
ln -s "${real%/bin/nvcc}"/{include,lib64} cuda
ln -s "${real%/nvcc}/bin2c" cuda/bin

# builds_for LISTED CODE...: LISTED is what the Toolkit can build for.
builds_for() {
    printf '#!/bin/sh\nprintf "sm_%%s\\n" %s\n' "$1" >cuda/bin/nvcc
    chmod +x cuda/bin/nvcc
    env -C build ../source/configure --quiet --no-create --cache-file=cache "${options[@]}" \
        --disable-dependency-tracking NVCC="$scratch/cuda/bin/nvcc"
    [ "$(sed -n "s/^NVCC_ARCHS=//p" build/config.log | grep -oE 'code=\w+' | cut -d= -f2 | xargs)" = "${*:2}" ] ||
        fail "it should build for ${*:2}, but has $(grep ^NVCC_ARCHS= build/config.log)"
}

builds_for "75 80 86 90 100 110 103 120 121" sm_75 sm_80 sm_90 sm_100 sm_120 compute_120
builds_for "60 70 75 80 86 90" sm_70 sm_80 sm_90 compute_90
