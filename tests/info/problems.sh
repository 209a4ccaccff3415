#!/usr/bin/env bash
# coll-gpu-info names each problem, its ranks and its remedy, and fails. Most jobs give each rank a
# fault of its own, which also shows that ranks that differ do not hang.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/../common.sh"
use_simulator

info=tools/coll-gpu-info
path=OMPI_MCA_opal_mca_base_component_path
ranks=()

# rank [VARIABLE=VALUE]... [PROGRAM...]: adds one to the next job.
rank() {
    [ ${#ranks[@]} = 0 ] || ranks+=(: -n 1)
    ranks+=(env "$@")
}

finds() {
    local status=0
    launch 1 "${ranks[@]}" || status=$?
    ranks=()
    [ "$status" = 1 ] || fail "the exit status is $status, not 1"
    expect_line "^$1 problems? found"
}

# problem RANKS TEXT
problem() {
    expect_line "^PROBLEM +$2.* \[ranks? $1 on [^ ]+\]$"
}

# An empty file hides the machine's driver, and any library stands for an old one.
mkdir "$scratch"/{none,old,debug,broken}
touch "$scratch/none/libcuda.so.1" "$scratch/broken/mca_coll_gpu.so"
cp tests/bench/.libs/kernels.so "$scratch/old/libcuda.so.1"
cp tests/mismatch/.libs/debug.so "$scratch/debug/mca_coll_gpu.so"

echo "== The component"
rank $info
rank OMPI_MCA_coll_gpu_priority=20 $info
rank OMPI_MCA_coll_gpu_priority=-1 $info
rank OMPI_MCA_coll=^gpu $info
rank OMPI_MCA_coll_gpu_bank_size=lots $info
rank "$path=$scratch/debug:SYSTEM_DEFAULT" $info
rank "$path=SYSTEM_DEFAULT" $info
if [[ $(env "$path=SYSTEM_DEFAULT" "${OMPI_INFO:-ompi_info}" --parsable) == *mca:coll:gpu:* ]]; then
    echo "Open MPI has a copy of its own installed, so no rank can miss the component."
    ranks=("${ranks[@]:0:${#ranks[@]}-6}")
    finds 6
else
    finds 7
    problem 6 "Open MPI finds no mca_coll_gpu.so in SYSTEM_DEFAULT.* set $path="
fi
problem 1 "Device buffers would go to [a-z,]*tuned.* Raise coll_gpu_priority"
problem 2 "A negative coll_gpu_priority .* Unset it"
problem 3 "Open MPI.s coll parameter is .\^gpu.* set OMPI_MCA_coll=gpu"
problem 4 "coll/gpu: coll_gpu_bank_size is \"lots\". Set it to"
problem 5 "coll/gpu: built for .* debug build.* Build coll/gpu again"
expect_line "^component .*/debug/mca_coll_gpu.so, .* the ABI differs \[rank 5 "
expect_line "^PROBLEM +The component serves 1 of [67] ranks.* are staged\. .* environment\.$"
expect_line "^self-test +not run$"

echo "== The driver and the GPU"
rank "LD_LIBRARY_PATH=$scratch/none:${LD_LIBRARY_PATH:-/nowhere}" $info
rank "LD_LIBRARY_PATH=$scratch/old:${LD_LIBRARY_PATH:-/nowhere}" $info
rank CUDA_SIM_DEVICES=0 $info
rank CUDA_VISIBLE_DEVICES= $info
rank $info --device 2
rank CUDA_SIM_MEMORY_MB=1 $info
finds 5
problem 0 "There is no CUDA driver: .* Run on a node with a GPU"
problem 1 "The CUDA driver has no cu.* Install one for CUDA 12 or"
problem 2-3 "CUDA cannot start: .* Check CUDA_VISIBLE_DEVICES"
problem 4 "There is no GPU 2. Give a --device from 0 to 1"
problem 5 "CUDA cannot allocate: .* End the processes"
expect_line "^self-test +not run$"

echo "== Settings"
rank OMPI_MCA_coll_gpu_topology=0,1 OMPI_MCA_coll_gpu_network_memory=device $info
rank OMPI_MCA_coll_gpu_topology=0,1 $info
finds 2
problem 0 "coll_gpu_network_memory=device crashes .* Unset it"
problem 1 "coll_gpu_network_memory differs from rank 0's. Give all ranks the same"
expect_line "^advice .*UCX that has CUDA support\. \[rank 1 "

echo "== Priorities that differ"
rank $info
rank OMPI_MCA_coll_gpu_priority=96 $info
finds 2
problem 1 "coll_gpu_priority differs from rank 0's, .* are staged. Give all ranks the same"
expect_line "^self-test +allreduce of 1 MiB: right, staged$"

echo "== Settings that are no parameter"
echo "coll_gpu_stric = 1" >"$scratch/slip.conf"
rank OMPI_MCA_coll_gpu_timeot=30 $info
rank OMPI_MCA_mca_base_envar_file_prefix="$scratch/slip.conf" $info
rank COLL_GPU_TIMEOUT=30 $info
finds 3
problem 0 "coll/gpu: coll_gpu_timeot, .* Did you mean coll_gpu_timeout"
problem 1 "coll/gpu: coll_gpu_stric, in .*/slip.conf, .* Did you mean coll_gpu_strict"
problem 2 "coll/gpu: COLL_GPU_TIMEOUT, .* Did you mean OMPI_MCA_coll_gpu_timeout"
expect_line "^self-test +allreduce of 1 MiB: right"

echo "== Mappings"
rank CUDA_SIM_MPS=1 CUDA_SIM_PEER_ACCESS=0 $info --device 0
rank CUDA_SIM_MPS=1 CUDA_SIM_PEER_ACCESS=0 $info --device 0
rank CUDA_SIM_MPS=1 CUDA_SIM_IPC=0 $info --device 1
rank CUDA_SIM_MPS=1 $info --device 1
finds '[23]'
problem 2 "CUDA cannot map .* the same GPU .* one container"
problem "0-[12]" "CUDA cannot map .* another GPU .* --gpus-per-node"
expect_line "^peer access +works \[rank 3 "
expect_line "^GPU .* MPS on$"
expect_line "^self-test +allreduce of 1 MiB: right, banked$"
reject_line "^advice"

for device in 0 1 2 3; do
    rank CUDA_SIM_DEVICES=4 CUDA_SIM_LINKS=pcie,0-1=nvlink,0-2=lossy,0-3=bridge $info --device $device
done
finds 1
problem 0,2 "A link to another GPU has corrupted a test pattern.* IOMMU"
expect_line "^advice +Another GPU is reached only through a host bridge"
expect_line "^links +GPU +0: same +NVLink +faulty +bridge +\[rank 0 "
expect_line "^links +GPU +1: NVLink +same +PCIe +PCIe +\[rank 1 "

echo "== The self-test"
rank tests/info/faulty-info
rank tests/info/faulty-info
finds 2
expect_line "^self-test +bcast of 1 MiB: wrong values \[rank 1 "
problem 1 "The self-test failed.* coll_gpu_verify"
expect_line "^self-test +alltoall of 512 KiB: right, staged$"
expect_line "^PROBLEM +The GPU did not run .* coll_gpu_report 1"

echo "== Alone, with a file that does not load, as one of srun's tasks without PMIx"
status=0
env "$path=$scratch/broken:SYSTEM_DEFAULT" OMPI_MCA_coll=gpu SLURM_STEP_NUM_TASKS=2 \
    OMPI_MCA_pml=ob1 OMPI_MCA_btl=self OMPI_MCA_ess_singleton_isolated=1 \
    OMPI_MCA_mca_base_component_show_load_errors=1 \
    timeout "$seconds" $info 2>&1 | tee "$log" || status=$?
[ "$status" = 1 ] || fail "the exit status is $status, not 1"
expect_line "^PROBLEM +Open MPI is unable to open mca_coll_gpu: .* Build coll/gpu again"
expect_line "^PROBLEM .* Give srun --mpi=pmix"
