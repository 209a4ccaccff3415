#!/usr/bin/env bash
# Rank 0 names each setting that is no parameter once, wherever it was given, and the job runs on.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/../common.sh"

# names SETTING REMEDY
names() {
    expect_line "^coll/gpu: $1, in .*, is no parameter and is ignored\. $2"
}

messages() {
    [ "$(grep -c "coll/gpu:" "$log")" = "$1" ] || fail "there should be $1 messages"
}

echo "== Options and the environment"
OMPI_MCA_COLL_GPU_STRICT=1 ompi_mca_coll_gpu_slots=2 COLL_GPU_VERIFY=1 \
    launch 3 --mca coll_gpu_timeot 30 --mca coll_gpu_inline_max 0 --mca COLL_GPU_TIMEOUT 30 \
    tests/mpi/host-only
names coll_gpu_timeot "Did you mean coll_gpu_timeout\?"
names coll_gpu_inline_max "Remove it"
names COLL_GPU_TIMEOUT "Did you mean coll_gpu_timeout\?"
names COLL_GPU_STRICT "Did you mean coll_gpu_strict\?"
names ompi_mca_coll_gpu_slots "Did you mean OMPI_MCA_coll_gpu_slots\?"
names COLL_GPU_VERIFY "Did you mean OMPI_MCA_coll_gpu_verify\?"
messages 6

echo "== Files"
mkdir "$scratch/.openmpi"
printf '%s\n' "coll_gpu_bank_sise = 1m" "# coll_gpu_remark = 1" "Coll_Gpu_Report=1" \
    "coll_gpu_twice = 1" >"$scratch/.openmpi/mca-params.conf"
printf '%s\n' "coll_gpu_barrier_algorithm=auto" "coll_gpu_twice=1" >"$scratch/tuned.conf"
HOME=$scratch launch 3 --tune "$scratch/tuned.conf" --mca coll_gpu_twice 1 tests/mpi/host-only
names coll_gpu_bank_sise "Did you mean coll_gpu_bank_size\?"
names Coll_Gpu_Report "Did you mean coll_gpu_report\?"
names coll_gpu_barrier_algorithm "Remove it"
names coll_gpu_twice "Remove it"
messages 4

echo "== Nothing to say"
COLL_GPU_TEST_SEED=1 COLL_GPU_ROOT=/opt COLL_GPU_TIMEOUT=1m \
    launch 2 --tune "$tests/interop/tuned-by-0.1.0.conf" --mca coll_gpu_timeout 1m \
    tools/coll-gpu-info --device 0
expect_line "^bins +small up to 0 B, then large: allreduce$"
messages 0
